#version 330 core
// Ray-traces three lamps that circle a ball on a tiled floor.

uniform float angle;
in vec2 screen;
out vec4 light;

const float FAR = 1e4;
const vec4 BALL = vec4(0.0, 1.0, 0.0, 1.0);  // centre and radius
const vec3 COLOURS[3] = vec3[](vec3(1.0, 0.3, 0.06), vec3(0.08, 0.4, 1.0), vec3(0.3, 1.0, 0.2));

vec4 lamp(int number) {
    float turn = angle + 0.6 + 2.0944 * float(number);
    return vec4(2.3 * cos(turn), 1.2 + 0.4 * sin(2.0 * turn), 2.3 * sin(turn), 0.14);
}

float distance_to(vec4 sphere, vec3 origin, vec3 ray) {
    vec3 offset = sphere.xyz - origin;
    float along = dot(offset, ray);
    float inside = sphere.w * sphere.w - dot(offset, offset) + along * along;
    return inside > 0.0 && along > 0.0 ? along - sqrt(inside) : FAR;
}

vec3 shade(vec3 point, vec3 normal, vec3 ray, float albedo) {
    vec3 total = albedo * vec3(0.02, 0.025, 0.04);
    for (int number = 0; number < 3; number++) {
        vec3 offset = lamp(number).xyz - point, towards = normalize(offset);
        if (distance_to(BALL, point, towards) > length(offset)) {
            float gloss = 4.0 * pow(max(dot(reflect(ray, normal), towards), 0.0), 150.0);
            float facing = max(dot(normal, towards), 0.0);
            total += 2.0 * COLOURS[number] * (albedo + gloss) * facing / dot(offset, offset);
        }
    }
    return total;
}

vec3 trace(vec2 at) {
    vec3 eye = vec3(0.0, 2.4, 7.0), ray = normalize(vec3(at.x * 16.0 / 9.0, at.y - 0.6, -2.7));
    float to_floor = ray.y < 0.0 ? -eye.y / ray.y : FAR;
    float nearest = min(to_floor, distance_to(BALL, eye, ray));
    vec3 point = eye + nearest * ray;
    float tile = mod(floor(point.x) + floor(point.z), 2.0);
    vec3 colour = nearest == to_floor ? shade(point, vec3(0.0, 1.0, 0.0), ray, 0.25 + 0.35 * tile)
                                      : shade(point, point - BALL.xyz, ray, 0.7);
    colour = mix(vec3(0.004, 0.006, 0.014), colour, exp(-0.002 * nearest * nearest));  // haze
    for (int number = 0; number < 3; number++) {
        float to_lamp = distance_to(lamp(number), eye, ray);
        if (to_lamp < nearest) {
            nearest = to_lamp;
            colour = 40.0 * COLOURS[number];
        }
    }
    return colour;
}

void main() {
    vec2 a = 0.25 * fwidth(screen), b = vec2(a.x, -a.y);
    light = vec4(trace(screen + a) + trace(screen - a) + trace(screen + b) + trace(screen - b), 4.0) / 4.0;
}
