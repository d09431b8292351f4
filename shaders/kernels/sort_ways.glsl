// How a merge of 2^u_levels runs, or WAYS at most, is cut into tiles of u_span results.

#include "kernels/sort_items.glsl"

uniform int u_levels;
uniform int u_input;  // the length of its lines
uniform int u_input_run;
uniform int u_output;
uniform int u_output_run;
uniform int u_span;
uniform ivec4 u_line_tiles;  // as `divided` takes it
uniform ivec4 u_run_tiles;

struct Tile {
    int line;
    int source;  // the element at which the first of its runs starts
    int available;  // from there to the line's end
    int start;  // of its merged run, in the output's line
    int first;  // its results are from `first` to `end` in that run
    int end;
};

Tile tile_at(int number) {
    int line = number, run = take_remainder(line, u_line_tiles);
    int first = take_remainder(run, u_run_tiles) * u_span;
    int passed = (run << u_levels) * u_input_run, start = run * u_output_run;
    int end = min(first + u_span, min(u_output_run, u_output - start));
    return Tile(line, line * ((u_input + LANES - 1) & -LANES) + passed, u_input - passed, start, first, end);
}
