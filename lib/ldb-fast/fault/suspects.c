/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/fault/suspects.h"

#include "ldb-fast/util/bytes.h"

#define SERIES_GAP 3600 /* seconds */

enum stage {
	NEW,
	ON_STOCK,
	STOCK_SURVIVED
};

static uint32_t count_of(const struct fast_suspects *suspects)
{
	const uint32_t count = suspects->count;

	return FAST_MIN(count, FAST_DEATHS_MAX - 1);
}

enum fast_guilt fast_suspects_add(struct fast_suspects *suspects, uint32_t kind,
				  uint64_t now)
{
	const uint64_t last = atomic_exchange(&suspects->last_time, now);
	const uint32_t count = now - last > SERIES_GAP ? 0 : count_of(suspects);
	unsigned earlier = 0;

	/* A bug strikes one kind repeatedly, or a whole class in a row. */
	for (uint32_t i = 0; i < count; i++) {
		const struct fast_suspect *death = &suspects->deaths[i];

		earlier += death->kind != 0 && death->stage != ON_STOCK &&
			   (death->kind == kind || !death->outlived);
	}
	if (earlier >= 2 || count + 1 == FAST_DEATHS_MAX) {
		suspects->count = 0;
		return FAST_GUILTY;
	}
	suspects->deaths[count].stage = NEW;
	suspects->deaths[count].outlived = false;
	suspects->deaths[count].kind = kind;
	suspects->count = count + 1;
	return earlier == 0 ? FAST_UNPROVEN : FAST_LIKELY;
}

bool fast_suspects_try_on_stock(struct fast_suspects *suspects, uint32_t kind)
{
	bool is_due = false;

	for (uint32_t i = 0; i < count_of(suspects); i++) {
		struct fast_suspect *death = &suspects->deaths[i];

		if (death->kind == kind && kind != FAST_ANY_KIND &&
		    death->stage != STOCK_SURVIVED) {
			death->stage = ON_STOCK;
			is_due = true;
		}
	}
	return is_due;
}

void fast_suspects_survived(struct fast_suspects *suspects, uint32_t kind,
			    bool on_stock)
{
	for (uint32_t i = 0; i < count_of(suspects); i++) {
		struct fast_suspect *death = &suspects->deaths[i];

		if (on_stock) {
			if (death->kind == kind) {
				death->stage = STOCK_SURVIVED;
			}
		} else if (death->kind == kind ||
			   death->kind == FAST_ANY_KIND) {
			death->kind = 0;
		} else if (!death->outlived &&
			   ((death->kind ^ kind) & FAST_KIND_CLASS) == 0) {
			death->outlived = true;
		}
	}
}
