void main() {
    kernel(ivec2(gl_FragCoord.xy));
}
