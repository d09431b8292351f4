layout(local_size_x = THREADS) in;

void main() {
    kernel(int(gl_WorkGroupID.x) + u_window.z, int(gl_LocalInvocationID.x));
}
