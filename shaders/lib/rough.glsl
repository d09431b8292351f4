// The driver's own division and square roots. On hardware they are up to 3 ULP off, and undefined
// at zero, at infinity, for negative roots and for divisors past 2^126. The math library reaches
// them only through these names, so that a test can swap in ones that are as bad as that.

T rough_divide(T a, T b) { return a / b; }
T rough_sqrt(T x) { return sqrt(x); }
T rough_rsqrt(T x) { return inversesqrt(x); }
