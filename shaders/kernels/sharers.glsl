// u_sharers threads of a workgroup, a power of two, share each task. Their numbers are u_spacing
// apart, so that neighbouring threads read neighbouring texels.

uniform int u_sharers;
uniform int u_spacing;

int sharer_of(int thread) { return (thread / u_spacing) % u_sharers; }

int shared_task(int group, int thread) {
    int within = thread % u_spacing + thread / (u_spacing * u_sharers) * u_spacing;
    return group * (THREADS / u_sharers) + within;
}
