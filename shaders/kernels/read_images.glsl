// The inputs are bound as images.
#define sampler2D readonly image2D
#define isampler2D readonly iimage2D
#define usampler2D readonly uimage2D
#define texelFetch(source, position, level) imageLoad(source, position)
