layout(local_size_x = 8, local_size_y = 8) in;

void main() {
    ivec2 position = ivec2(gl_GlobalInvocationID.xy) + ivec2(0, u_window.z);
    if (position.x < u_window.y && position.y < u_window.w) {
        kernel(position);
    }
}
