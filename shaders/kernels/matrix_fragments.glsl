// A fragment stores one chunk of its matrix's record, a texel in each target.

uniform int u_count;

void kernel(ivec2 position) {
    int texel = texel_at(position), matrix = min(texel / CHUNKS, u_count - 1);
    int first = (texel % CHUNKS) * TARGETS * LANES;
    for (int e = FAULT; e < RECORD; e++) record[e] = Real(0);
    load_matrix(matrix);
    factorize(matrix);
    store0(position, TEXEL_OF(record, first));
#if TARGETS > 1
    store1(position, TEXEL_OF(record, first + LANES));
#endif
#if TARGETS > 2
    store2(position, TEXEL_OF(record, first + 2 * LANES));
#endif
#if TARGETS > 3
    store3(position, TEXEL_OF(record, first + 3 * LANES));
#endif
}
