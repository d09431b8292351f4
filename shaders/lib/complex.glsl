// complex64.

struct C64 { T re; T im; };

C64 select(B c, C64 a, C64 b) { return C64(select(c, a.re, b.re), select(c, a.im, b.im)); }
C64 opaque(C64 z) { return C64(opaque(z.re), opaque(z.im)); }
B is_nan(C64 z) { return either(is_nan(z.re), is_nan(z.im)); }
