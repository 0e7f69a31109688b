/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/fault/watchdog.h"

#include <signal.h>
#include <stdlib.h>

/* Far longer than another process takes to commit the largest store. */
#define SECONDS 60

struct fast_watchdog fast_watchdog_start(void)
{
	struct sigevent event = {.sigev_notify = SIGEV_SIGNAL,
				 .sigev_signo = SIGABRT};
	struct itimerspec time = {.it_value.tv_sec = SECONDS};
	struct fast_watchdog watchdog = {0};

#ifdef LDB_FAST_TESTING
	if (getenv("LDB_FAST_TEST_IMPATIENT") != NULL) {
		time.it_value.tv_sec = 1;
	}
#endif
	if (timer_create(CLOCK_MONOTONIC, &event, &watchdog.timer) == 0) {
		watchdog.is_set = true;
		timer_settime(watchdog.timer, 0, &time, NULL);
	}
	return watchdog;
}

void fast_watchdog_stop(const struct fast_watchdog *watchdog)
{
	if (watchdog->is_set) {
		timer_delete(watchdog->timer);
	}
}
