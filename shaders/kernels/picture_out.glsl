// Draws the bytes of a (height, width, channels) tensor on a canvas, whose first row is its lowest.

uniform ivec4 u_picture;  // height, width, channels, and 1 if the canvas has premultiplied alpha

void kernel(ivec2 position) {
    int pixel = (u_picture.x - 1 - position.y) * u_picture.y + position.x;
    vec4 colour = vec4(neighbours(picture, picture_grid, pixel * u_picture.z)) / 255.0;
    float alpha = u_picture.z == 4 ? colour.a : 1.0;
    store0(position, vec4(colour.rgb * (u_picture.w == 1 ? alpha : 1.0), alpha));
}
