// Waits for all the threads of a workgroup, and for their writes to shared memory.
void synchronize() {
    memoryBarrierShared();
    barrier();
}
