"""Faults of drivers, each as a pattern in a shader's text, its replacement, and words of the error.

The patterns mean the same in Python and in JavaScript.
"""

BROKEN = [
    (r"return a;", "return clamp(a, -65504.0, 65504.0);", "do not hold 32 bits"),
    (
        r"return a \+ b;",
        "return intBitsToFloat(floatBitsToInt(a + b) & -2);",
        "round sums",
    ),
    (r"return a \+ b;", "return min(a + b, 3e38);", "sums lose NaN or infinity"),
    (
        r"return a \* b;",
        "return intBitsToFloat(floatBitsToInt(a * b) | 1);",
        "round products",
    ),
    (r"return a \* b;", "return select(eq(b, T(0.0)), T(0.0), a * b);", "products lose NaN"),
    (r"opaque\(a\) - distinct\(a\)", "T(0.0)", "inf - inf"),
    (r"is_nan\(opaque\(a \+ b\)\)", "B(false)", "assumes that results are finite"),
    (r"opaque\(a \+ b\) - b", "a", "reorders sums"),
    (r"opaque\(a \* a\) - b", "(a - 1.0) * (a + 1.0) + (1.0 - b)", "fuses a product"),
    (r"return intBitsToFloat\(select\(c, .*\)", "return mix(b, a, T(c) + 1e-9)", "not selected"),
    (r"\(lt\(a, b\), T\(", "(lt(a, b), T(3e-8 + ", "misreads literals"),
    (r"T\(eq\(a, b\)\)", "T(eq(floatBitsToInt(a), floatBitsToInt(b)))", "compares floats"),
    (r"return floor\(a\)", "return T(I(a))", "floor()"),
    (r"return ceil\(a\)", "return trunc(a)", "ceil()"),
    (r"roundEven\(a\)", "trunc(a)", "roundEven()"),
    (r"T\(I\(a\)\)", "T(I(floor(a)))", "between floats and integers"),
    (r"T\(floatBitsToUint\(a\)\)", "T(floatBitsToInt(a))", "large unsigned"),
    (r"\* floatBitsToInt\(b\)", "* (floatBitsToInt(b) & 0xffffff)", "wrap at 32 bits"),
    (r"floatBitsToInt\(a\) >> I\(b\)", "I(floatBitsToUint(a) >> U(b))", "shifts integers"),
    (r"min\(floatBitsToInt\(add_to", "max(floatBitsToInt(add_to", "bit casts"),
    (r"return a / b;", "return a / b * 1.000001;", "division is too far off"),
    (r"return sqrt\(x\);", "return sqrt(x) * 1.000001;", "its square root"),
    (r"return inversesqrt\(x\);", "return inversesqrt(x) * 1.000001;", "inverse square root"),
    (r"max\(up, down\)", "up", "miscompiles our division"),
    (r"return a;", "return select(is_nan(a), T(0.0), a);", "textures lose NaN"),
]
