// The nearest texel to a texel's centre is that texel.
#define CENTRE(source, position) ((vec2(position) + 0.5) * (1.0 / vec2(textureSize(source, 0))))
#define texelFetch(source, position, level) textureLod(source, CENTRE(source, position), 0.0)
