// The places of the sorted order that are wanted from each line.

uniform int u_place_count;
uniform ivec4 u_places0;
uniform ivec4 u_places1;
uniform ivec4 u_places2;
uniform ivec4 u_places3;

int place_at(int number) {
    ivec4 row = number < 8 ? (number < 4 ? u_places0 : u_places1) : (number < 12 ? u_places2 : u_places3);
    ivec2 pair = (number & 2) == 0 ? row.xy : row.zw;
    return (number & 1) == 0 ? pair.x : pair.y;
}
