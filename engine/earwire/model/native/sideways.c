/* A sparse circuit's whole forward pass. Twin: Compact.run in compact.py.

   Frames stay sideways from the input to the logits: a "slice" has one vector of LANES frames for
   each unit. So a weight meets whole vectors, and neither a LayerNorm nor a softmax ever adds
   across a vector's lanes. */
#include "vectors.h"
#ifndef _OPENMP
#define omp_get_num_threads() 1
#define omp_get_thread_num() 0
#endif

void gelu_in_place(float *x, int64_t n);

/* Rows are multiplied in groups of ROWS that have equally many weights, which keeps the
   processor's adders busy and its branches foreseeable. A group's `codes` are that number, its
   rows, and then for each step a column of each row. `values` has a weight for each column. */
enum { ROWS = 4, MOST_SLICES = 4, UNITS = 256, PANEL = 256, AHEAD = 512 };
/* A column's code counts doubles, which x86 multiplies into an address for nothing. */
enum { CODE = LANES / 2 };
typedef struct { const uint16_t *codes; const float *values, *bias; int64_t groups; } Matrix;

typedef struct { int32_t row, count; } Row;
static int longer_first(const void *a, const void *b) {
    const Row *x = a, *y = b;
    return x->count != y->count ? y->count - x->count : x->row - y->row;
}

/* Groups the weights that some compressed rows have in `columns` columns from the `first`. They go
   a panel of columns at a time, which fits the first cache. `sizes` gets the numbers of groups, of
   codes and of values. */
void group_weights(const int32_t *starts, const int32_t *index, const float *value, int64_t rows,
                   int64_t first, int64_t columns, uint16_t *codes, float *values, int64_t *sizes) {
    Row *order = (Row *)scratch(2 * rows);
    int64_t groups = 0, coded = 0, valued = 0;
    for (int64_t low = first; order && low < first + columns; low += PANEL) {
        const uint32_t span = first + columns - low < PANEL ? first + columns - low : PANEL;
        for (int32_t r = 0; r < rows; r++) {
            int32_t count = 0;
            for (int32_t at = starts[r]; at < starts[r + 1]; at++) count += (uint32_t)(index[at] - low) < span;
            order[r] = (Row){r, count};
        }
        qsort(order, rows, sizeof *order, longer_first);
        for (int64_t g = 0; g < rows && order[g].count; g += ROWS, groups++) {
            const int64_t steps = codes[coded++] = order[g].count;
            uint16_t *named = codes + coded, *places = named + ROWS;
            memset(places, 0, steps * ROWS * sizeof *places);
            memset(values + valued, 0, steps * ROWS * sizeof *values);
            for (int r = 0; r < ROWS; r++) {
                const int32_t row = named[r] = order[g + r < rows ? g + r : g].row;
                for (int32_t at = starts[row], to = r; g + r < rows && at < starts[row + 1]; at++)
                    if ((uint32_t)(index[at] - low) < span) {
                        places[to] = (index[at] - first) * CODE;
                        values[valued + to] = value[at];
                        to += ROWS;
                    }
            }
            coded += (steps + 1) * ROWS, valued += steps * ROWS;
        }
    }
    sizes[0] = groups, sizes[1] = coded, sizes[2] = valued;
    free(order);
}

/* y += M x, for V slices of `columns` and of `rows` units. */
INLINE void add_product(const int V, const Matrix *m, const vec *x, int64_t columns, vec *y, int64_t rows) {
    const uint16_t *codes = m->codes;
    const float *values = m->values;
    for (int64_t group = m->groups; group > 0; group--) {
        const uint16_t *named = codes + 1, *end = named + (*codes + 1) * ROWS;
        vec sums[ROWS][MOST_SLICES];
        EACH(l, 3) __builtin_prefetch(values + AHEAD + 16 * l);
        EACH(l, 2) __builtin_prefetch(codes + AHEAD + 32 * l);
        EACH(r, ROWS) EACH(v, V) sums[r][v] = y[v * rows + named[r]];
        for (codes = named + ROWS; codes < end; codes += ROWS, values += ROWS)
            EACH(r, ROWS) EACH(v, V)
                sums[r][v] += values[r] * *(const vec *)((const double *)(x + v * columns) + codes[r]);
        /* A short group repeats its first row, which is therefore stored last. */
        EACH(r, ROWS) EACH(v, V) y[v * rows + named[ROWS - 1 - r]] = sums[ROWS - 1 - r][v];
    }
}

/* The same, but from the matrix's bias if it has one. */
static void product(int V, const Matrix *m, const vec *x, int64_t columns, vec *y, int64_t rows) {
    for (int v = 0; v < V && m->bias; v++)
        for (int64_t r = 0; r < rows; r++) y[v * rows + r] = m->bias[r] - (vec){0};
    if (V == 4) add_product(4, m, x, columns, y, rows);
    else if (V == 3) add_product(3, m, x, columns, y, rows);
    else if (V == 2) add_product(2, m, x, columns, y, rows);
    else add_product(1, m, x, columns, y, rows);
}

/* A node reads with one reader or, if it is a head, with three. An MLP's matrices are its first and
   its second layer for each UNITS neurons; a head's are for q, k, v and its output. */
typedef struct { int64_t sublayer, reader, matrix; } Node;

typedef struct {
    const Node *nodes;
    const int64_t *bounds, *members;
    const float *norms, *empty;
    int64_t post_norm, centred, n, slices;
    float eps;
    /* By node and slice. */
    vec *outputs;
} Pass;

INLINE vec *output(const Pass *p, int64_t node, int64_t slice) {
    return p->outputs + (node * p->slices + slice) * p->n;
}

/* U units of x = norm(x) + the sources; with no `gain`, `empty` + the sources. */
INLINE void add_units(const int U, int64_t i, int64_t n, vec *x, const float *empty, const float *gain, vec scale,
                      vec offset, const vec **open, int64_t used, vec *sum, vec *squares) {
    vec y[4];
    if (gain) EACH(u, U) y[u] = (x[i + u] * scale + offset) * gain[i + u] + gain[n + i + u];
    else EACH(u, U) y[u] = empty[i + u] - (vec){0};
    for (int64_t s = 0; s < used; s++) EACH(u, U) {
        __builtin_prefetch(open[s] + i + u + AHEAD / 16);
        y[u] += open[s][i + u];
    }
    EACH(u, U) x[i + u] = y[u], sum[u] += y[u], squares[u] += y[u] * y[u];
}

/* One slice of what a reader of sublayer `stop` reads, as `stream` in live.c. */
static void read_slice(const Pass *p, int64_t reader, int64_t stop, int64_t slice, vec *x) {
    const int64_t n = p->n, end = p->bounds[reader + 1];
    int64_t at = p->bounds[reader];
    const vec *open[end - at + 1];
    const float *gain = NULL;
    int64_t j = at == end || !p->post_norm ? stop : p->nodes[p->members[at]].sublayer;
    j = j < 0 ? 0 : j;
    const float *empty = p->empty + j * n;
    for (vec scale = {0}, offset = {0};; gain = p->norms + 2 * j++ * n) {
        int64_t used = 0, i = 0;
        for (; at < end && p->nodes[p->members[at]].sublayer <= j; at++) open[used++] = output(p, p->members[at], slice);
        vec sum[4] = {{0}}, squares[4] = {{0}};
#define ADD(gain, used) for (; i + 4 <= n; i += 4) \
            add_units(4, i, n, x, empty, gain, scale, offset, open, used, sum, squares)
        if (!gain) ADD(NULL, used);
        else if (used == 0) ADD(gain, 0);
        else if (used == 1) ADD(gain, 1);
        else if (used == 2) ADD(gain, 2);
        else ADD(gain, used);
        for (; i < n; i++) add_units(1, i, n, x, empty, gain, scale, offset, open, used, sum, squares);
        if (j == stop + !p->post_norm) return;
        vec mean = (sum[0] + sum[1] + sum[2] + sum[3]) * (p->centred ? 1.0f / n : 0.0f);
        vec variance = (squares[0] + squares[1] + squares[2] + squares[3]) * (1.0f / n) - mean * mean;
        for (int l = 0; l < LANES; l++) scale[l] = 1 / sqrtf((variance[l] > 0 ? variance[l] : 0) + p->eps);
        offset = -mean * scale;
    }
}

/* One head's mixed values for one slice of queries. Frame f sees the keys from `seen[2f]` up to
   `seen[2f + 1]`, and neither falls as f grows. */
static void attend(const vec *q, const vec *k, const vec *v, int64_t dim, const int32_t *seen,
                   int64_t frames, vec *weights, vec *mixed) {
    ivec from, to;
    for (int l = 0; l < LANES; l++) {
        const int64_t f = l < frames ? l : frames - 1;
        from[l] = seen[2 * f], to[l] = seen[2 * f + 1];
    }
    const int32_t low = from[0] / LANES * LANES, high = to[LANES - 1];
    const vec least = (vec){0} - 1e30f;
    vec most = least, whole = {0};
    for (int32_t first = low; first < high; first += LANES) {
        const vec *keys = k + first / LANES * dim;
        vec scores[LANES] = {{0}};
        for (int64_t d = 0; d < dim; d++) EACH(l, LANES) scores[l] += ((const float *)(keys + d))[l] * q[d];
        memcpy(weights + first - low, scores, sizeof scores);
    }
    for (int32_t key = low; key < high; key++) {
        const ivec sees = (from <= key) & (key < to);
        const vec score = (vec)(((ivec)(weights[key - low] / sqrtf(dim)) & sees) | ((ivec)least & ~sees));
        const ivec more = score > most;
        most = (vec)(((ivec)score & more) | ((ivec)most & ~more));
        weights[key - low] = score;
    }
    for (int32_t key = low; key < high; key++) {
        float below[LANES];
        *(vec *)below = most - weights[key - low];
#pragma omp simd
        for (int l = 0; l < LANES; l++) below[l] = exp_negative(below[l]);
        whole += weights[key - low] = (vec)((ivec)*(vec *)below & (from <= key) & (key < to));
    }
    for (int64_t d = 0; d < dim; d += 8) {
        vec sums[8] = {{0}};
        for (int32_t key = low; key < high; key++) {
            const float *values = (const float *)(v + key / LANES * dim + d) + key % LANES;
            EACH(u, 8) sums[u] += values[(d + u < dim ? u : 0) * LANES] * weights[key - low];
        }
        EACH(u, 8) if (d + u < dim) mixed[d + u] = sums[u] / whole;
    }
}

/* Between `frames` rows of n values and one slice, in either direction. */
static void turn_slice(float *rows, int64_t frames, int64_t n, vec *slice, int to_rows) {
    for (int64_t i = 0; i < n; i += LANES) {
        const int left = n - i < LANES ? n - i : LANES;
        vec a[LANES] = {{0}};
        if (to_rows) memcpy(a, slice + i, left * sizeof *a);
        else for (int f = 0; f < LANES && f < frames; f++) a[f] = load(rows + f * n + i, left);
        transpose_vectors(a);
        if (!to_rows) memcpy(slice + i, a, left * sizeof *a);
        else for (int f = 0; f < LANES && f < frames; f++) store(rows + f * n + i, a[f], left);
    }
}

/* `nodes` begin with the input, and end with the logits after `count` others. For each frame, and
   for 15 more, `memory` has room for n values of each node and 3n more. Before those it has `own`
   floats for each thread: MOST_SLICES slices of n + UNITS units, and a vector for each such frame. */
void run_sideways(float *input, int64_t frames, const int32_t *seen, const Node *nodes, int64_t count,
                  const int64_t *bounds, const int64_t *members, const Matrix *matrices,
                  const float *norms, const float *empty, int64_t post_norm, int64_t centred,
                  int64_t n, int64_t dim, int64_t hidden, float eps, int64_t threads, int64_t own,
                  float *memory, float *final) {
    const int64_t slices = (frames + LANES - 1) / LANES;
    const Pass p = {nodes, bounds, members, norms, empty, post_norm, centred, n, slices, eps,
                    (vec *)(memory + threads * own)};
    vec *projected = output(&p, count, 0);
#pragma omp parallel num_threads(threads)
    {
        vec *x = (vec *)(memory + omp_get_thread_num() * own), *inner = x + MOST_SLICES * n;
        /* Fewer slices share an MLP's weights, if more would leave a thread idle. */
        const int64_t fewest = (slices + MOST_SLICES - 1) / MOST_SLICES, busy = omp_get_num_threads();
        const int64_t tiles = fewest >= busy ? fewest : slices < busy ? slices : busy;
#pragma omp for
        for (int64_t s = 0; s < slices; s++)
            turn_slice(input + s * LANES * n, frames - s * LANES, n, output(&p, 0, s), 0);
        for (int64_t node = 1, heads; node < count; node += heads) {
            const Node *at = nodes + node;
            for (heads = 1; at[heads].sublayer == at->sublayer;) heads++;
            if (at->sublayer % 2) {
#pragma omp for schedule(dynamic)
                for (int64_t tile = 0; tile < tiles; tile++) {
                    const int64_t s = tile * slices / tiles, V = (tile + 1) * slices / tiles - s;
                    const Matrix *m = matrices + at->matrix;
                    for (int v = 0; v < V; v++) read_slice(&p, at->reader, at->sublayer, s + v, x + v * n);
                    for (int64_t unit = 0; unit < hidden; unit += UNITS, m += 2) {
                        const int64_t units = hidden - unit < UNITS ? hidden - unit : UNITS;
                        product(V, m, x, n, inner, units);
                        gelu_in_place((float *)inner, V * units * LANES);
                        product(V, m + 1, inner, units, output(&p, node, s), n);
                    }
                }
                continue;
            }
#pragma omp for collapse(2)
            for (int64_t s = 0; s < slices; s++)
                for (int64_t r = 0; r < 3 * heads; r++) {
                    read_slice(&p, at[r / 3].reader + r % 3, at->sublayer, s, x);
                    product(1, matrices + at[r / 3].matrix + r % 3, x, n, projected + (r * slices + s) * dim, dim);
                }
#pragma omp for collapse(2)
            for (int64_t h = 0; h < heads; h++)
                for (int64_t s = 0; s < slices; s++) {
                    const vec *q = projected + 3 * h * slices * dim, *k = q + slices * dim, *v = k + slices * dim;
                    attend(q + s * dim, k, v, dim, seen + 2 * s * LANES, frames - s * LANES, inner, x);
                    product(1, matrices + at[h].matrix + 3, x, dim, output(&p, node + h, s), n);
                }
        }
#pragma omp for
        for (int64_t s = 0; s < slices; s++) {
            read_slice(&p, nodes[count].reader, nodes[count].sublayer, s, x);
            turn_slice(final + s * LANES * n, frames - s * LANES, n, x, 1);
        }
    }
}
