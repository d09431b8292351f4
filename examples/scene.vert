#version 330 core
// One triangle that covers the screen.

out vec2 screen;

void main() {
    screen = vec2((gl_VertexID & 1) * 4 - 1, (gl_VertexID & 2) * 2 - 1);
    gl_Position = vec4(screen, 0.0, 1.0);
}
