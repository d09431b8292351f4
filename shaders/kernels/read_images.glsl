// The inputs are bound as images. GL 4.3 has both extensions.
#extension GL_ARB_shader_image_load_store : enable
#extension GL_ARB_shading_language_420pack : enable
#define sampler2D readonly image2D
#define isampler2D readonly iimage2D
#define usampler2D readonly uimage2D
#define texelFetch(source, position, level) imageLoad(source, position)
