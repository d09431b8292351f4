void main() {
    // Always 0. On Metal and Direct3D, ANGLE compiles with fast math unless a shader calls isnan.
    int strict_math = int(isnan(intBitsToFloat(u_zero)));
    kernel(ivec2(gl_FragCoord.xy) + strict_math);
}
