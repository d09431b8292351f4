// Waits for all the threads of a workgroup, and for their writes to shared memory.
// In GLSL 4.30, `barrier` alone promises to wait only for the threads.
void synchronize() {
    memoryBarrierShared();
    barrier();
}
