// Waits for all the threads of a workgroup, and for their writes to shared memory.
// GLSL 4.30 promises only the first of `barrier` alone.
void synchronize() {
    memoryBarrierShared();
    barrier();
}
