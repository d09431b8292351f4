// What a launch writes: (log2 of the output's width, that width, first row, end row).
// A launch of workgroups has its first and end group in place of the rows.
uniform ivec4 u_window;

// The flat number of the output texel at `position`.
int texel_at(ivec2 position) { return (position.y << u_window.x) + position.x; }

// The position of the output texel with that flat number.
ivec2 position_of(int texel) { return ivec2(texel & (u_window.y - 1), texel >> u_window.x); }
