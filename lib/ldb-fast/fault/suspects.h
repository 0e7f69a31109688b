/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Judges whether ldb-fast is what kills a server's processes.
 *
 * A death during a request may be our crash, a crash in Samba's own code, or a
 * kill. They are told apart by what next happens to requests of the same kind:
 *
 * 1. Stock answers them, until one survives. So a request on which Samba itself
 *    crashes is not counted again, and the death that was counted is set aside.
 * 2. Then we do. If one survives that, the death was chance, and is forgotten.
 *
 * All zeroes is a valid state. A race can lose or add one death.
 */
#ifndef LDB_FAST_FAULT_SUSPECTS_H
#define LDB_FAST_FAULT_SUSPECTS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/*
 * A kind is a hash of a request without its values, above the bits of its
 * class. Until a request has shown what it is, its kind is FAST_ANY_KIND.
 */
#define FAST_KIND_OF_SEARCH 1U
#define FAST_KIND_OF_WRITE 2U
#define FAST_KIND_OF_CLIENT 4U
#define FAST_KIND_CLASS 7U
#define FAST_ANY_KIND 8U

#define FAST_DEATHS_MAX 10

enum fast_guilt {
	FAST_UNPROVEN,
	FAST_LIKELY, /* the second death that is not explained */
	FAST_GUILTY  /* the third, or the tenth of any sort */
};

/* The deaths of one series, in which each came within an hour of the last. */
struct fast_suspects {
	_Atomic uint32_t count;
	_Atomic uint64_t last_time;
	struct fast_suspect {
		_Atomic uint32_t kind; /* 0 once it is forgotten */
		_Atomic uint8_t stage;
		/* We have since answered another kind of its class. */
		_Atomic uint8_t outlived;
	} deaths[FAST_DEATHS_MAX];
};

/* now is in seconds. FAST_GUILTY ends the series. */
enum fast_guilt fast_suspects_add(struct fast_suspects *suspects, uint32_t kind,
				  uint64_t now);

/* Whether stock is to answer a request that is about to run. */
bool fast_suspects_try_on_stock(struct fast_suspects *suspects, uint32_t kind);

void fast_suspects_survived(struct fast_suspects *suspects, uint32_t kind,
			    bool on_stock);

#endif
