// Converts a picture that the browser has uploaded to the flat bytes of a (height, width, channels) tensor.

uniform ivec3 u_picture;  // height, width, channels

uint byte_at(int index) {
    int pixel = index / u_picture.z;
    int row = pixel / u_picture.y;
    vec4 colour = fetch_at(picture, ivec2(pixel - row * u_picture.y, min(row, u_picture.x - 1)));
    return uint(255.0 * shuffle(colour, ivec4(index - pixel * u_picture.z)).x + 0.5);
}

void kernel(ivec2 position) {
    int first = 4 * texel_at(position);
    store0(position, uvec4(byte_at(first), byte_at(first + 1), byte_at(first + 2), byte_at(first + 3)));
}
