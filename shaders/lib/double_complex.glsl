// complex128.

#include "lib/double.glsl"

struct C128 { D re; D im; };

C128 select(B c, C128 a, C128 b) { return C128(select(c, a.re, b.re), select(c, a.im, b.im)); }
C128 opaque(C128 z) { return C128(opaque(z.re), opaque(z.im)); }
B is_nan(C128 z) { return either(is_nan(z.re), is_nan(z.im)); }
