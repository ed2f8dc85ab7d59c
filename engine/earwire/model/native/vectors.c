/* The parts of vectors.h that are not worth inlining. */
#include "vectors.h"

vec load_part(const float *from, int left) {
    vec v = {0};
    memcpy(&v, from, left * sizeof *from);
    return v;
}

void store_part(float *to, vec v, int left) {
    if (left > 0) memcpy(to, &v, left * sizeof *to);
}

static int failures;

float *scratch(int64_t floats) {
    float *memory = aligned_alloc(64, (floats / 16 + 1) * 64);
    if (!memory) __atomic_fetch_add(&failures, 1, __ATOMIC_RELAXED);
    return memory;
}

/* It only ever rises, so that one thread cannot take the news that is meant for another. */
int scratch_failures(void) { return __atomic_load_n(&failures, __ATOMIC_RELAXED); }
