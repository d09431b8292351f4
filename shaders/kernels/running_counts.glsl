// Running totals of the integers of a workgroup's threads.

#if PAIRED_COUNTS
#define COUNTS ivec4  // eight counts, of 16 bits each
#else
#define COUNTS int
#endif

shared COUNTS running[THREADS];

// Leaves in `running` the total of each thread and all before it. Every thread must call it.
void run_totals(int thread, COUNTS total) {
    running[thread] = total;
    synchronize();
    for (int reach = 1; reach < THREADS; reach *= 2) {
        total += thread >= reach ? running[max(thread - reach, 0)] : COUNTS(0);
        synchronize();
        running[thread] = total;
        synchronize();
    }
}
