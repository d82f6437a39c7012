/* Answers a model's probes without running it. */
#ifndef TESTS_FUZZ_STATISTICS_H
#define TESTS_FUZZ_STATISTICS_H

#include "optimizer/api/probes.h"

/*
 * Fills `numbers`, which has probes->size_bytes of zeros, as samples might. Some values stay
 * unseen. The channels differ in size, so that they are smoothed, and all grow with `scale`.
 */
void make_up_statistics(const struct probes *probes, float scale, float *numbers);

#endif
