// The constants and polynomials of the float64 library, as tools/fit_doubles.py prints them.
// An error is the fit's largest, relative to the function that it serves.

#include "lib/double.glsl"

const double D_LN2 = 0.6931471805599453lf;
const double D_LOG2_E = 1.4426950408889634lf;
const double D_LOG10_E = 0.4342944819032518lf;
const double D_ROOT_HALF = 0.7071067811865476lf;
const double D_ROOT_PI = 1.772453850905516lf;
const double D_THIRD = 0.3333333333333333lf;
const double D_TWO_OVER_PI = 0.6366197723675814lf;
const double D_HALF_PI = 1.5707963267948966lf;
const double D_HALF_PI_LOW = 6.123233995736766e-17lf;
// The first parts are short, so that their products with an exponent are exact.
const double D_LN2_HIGH = 0.6931471805601177lf;
const double D_LN2_LOW = -1.7239444525614835e-13lf;
const double D_LOG10_2_HIGH = 0.3010299956640665lf;
const double D_LOG10_2_LOW = -8.532344317057107e-14lf;
// These parts of π/2 are short too: their products with up to 2^20 quarter turns are exact.
const double D_HALF_PI_1 = 1.5707963267341256lf;
const double D_HALF_PI_2 = 6.077100506303966e-11lf;
const double D_HALF_PI_3 = 2.0222662487111665e-21lf;
const double D_HALF_PI_4 = 8.4784276603689e-32lf;
// gelu_tanh is x / (1 + e^-u), with u = D_GELU_LINEAR * x + D_GELU_CUBIC * x^3.
const double D_GELU_LINEAR_HIGH = 1.5957691073417664lf;
const double D_GELU_LINEAR_LOW = 1.426396435433791e-08lf;
const double D_GELU_CUBIC_HIGH = 0.071354815736413lf;
const double D_GELU_CUBIC_LOW = 5.361872467621785e-10lf;

// 2/π, from the bit that is worth 2^53 down.
const uvec4 TWO_OVER_PI_ROW0 = uvec4(0x00000000u, 0x0000028bu, 0xe60db939u, 0x1054a7f0u);
const uvec4 TWO_OVER_PI_ROW1 = uvec4(0x9d5f47d4u, 0xd377036du, 0x8a5664f1u, 0x0e4107f9u);
const uvec4 TWO_OVER_PI_ROW2 = uvec4(0x458eaf7au, 0xef1586dcu, 0x91b8e909u, 0x374b8019u);
const uvec4 TWO_OVER_PI_ROW3 = uvec4(0x24bba827u, 0x464873f8u, 0x77ac72c4u, 0xa69cfba2u);
const uvec4 TWO_OVER_PI_ROW4 = uvec4(0x08d7d4bau, 0xed1213a6u, 0x71c09ad1u, 0x7df904e6u);
const uvec4 TWO_OVER_PI_ROW5 = uvec4(0x4758e60du, 0x4ce7d272u, 0x117e2ef7u, 0xe4a0ec7fu);
const uvec4 TWO_OVER_PI_ROW6 = uvec4(0xe25fff78u, 0x16603fbcu, 0xbc462d68u, 0x29b47db4u);
const uvec4 TWO_OVER_PI_ROW7 = uvec4(0xd9fb3c9fu, 0x2c26dd3du, 0x18fd9a79u, 0x7fa8b5d4u);
const uvec4 TWO_OVER_PI_ROW8 = uvec4(0x9eeb1fafu, 0x97c5ecf4u, 0x1ce7de29u, 0x4a4ba9afu);
const uvec4 TWO_OVER_PI_ROW9 = uvec4(0xed7ec47eu, 0x35742158u, 0x0cc11bf1u, 0xedaeafc3u);

// e^r is 1 + r + z * (even + r * odd), given z = r^2. Error 3.0e-19.
D exp_even_series(D z) {
    D p = 2.0889404725976398e-09lf * z + 2.7557353079748726e-07lf;
    p = p * z + 2.4801587237427148e-05lf;
    p = p * z + 0.0013888888888923818lf;
    p = p * z + 0.04166666666666661lf;
    p = p * z + 0.5lf;
    return p;
}
D exp_odd_series(D z) {
    D p = 2.5109126127668337e-08lf * z + 2.7557243915546526e-06lf;
    p = p * z + 0.0001984126988646915lf;
    p = p * z + 0.008333333333321466lf;
    p = p * z + 0.16666666666666677lf;
    return p;
}

// (atanh(s) - s) / s^3, given z = s^2. Error 1.2e-18.
D atanh_series(D z) {
    D p = 0.07397783801672381lf * z + 0.0765704642878843lf;
    p = p * z + 0.09091781246116218lf;
    p = p * z + 0.11111099306232215lf;
    p = p * z + 0.14285714370979077lf;
    p = p * z + 0.1999999999970844lf;
    p = p * z + 0.3333333333333367lf;
    return p;
}

// (atanh(s) - s - s^3 / 3) / s^5, given z = s^2. Error 7.7e-23.
D long_atanh_series(D z) {
    D p = 0.05990376969800512lf * z + 0.05837952751090136lf;
    p = p * z + 0.06668129086577793lf;
    p = p * z + 0.0769227929726386lf;
    p = p * z + 0.09090909420813398lf;
    p = p * z + 0.11111111108903501lf;
    p = p * z + 0.14285714285721896lf;
    p = p * z + 0.1999999999999999lf;
    return p;
}

// (sin(s) - s) / s^3, given z = s^2. Error 3.8e-18.
D sin_series(D z) {
    D p = 1.5895940355722814e-10lf * z - 2.5050742250414287e-08lf;
    p = p * z + 2.755731358173988e-06lf;
    p = p * z - 0.0001984126982945689lf;
    p = p * z + 0.008333333333321917lf;
    p = p * z - 0.1666666666666663lf;
    return p;
}

// (cos(r) - 1) / r^2, given z = r^2. Error 6.2e-20.
D cos_series(D z) {
    D p = -1.1357960134255978e-11lf * z + 2.0875688701883695e-09lf;
    p = p * z - 2.7557314080579963e-07lf;
    p = p * z + 2.4801587288467246e-05lf;
    p = p * z - 0.0013888888888872347lf;
    p = p * z + 0.04166666666666659lf;
    p = p * z - 0.5lf;
    return p;
}

// (1 / r - cot(r)) / r, given z = r^2. Error 6.1e-18.
D cot_series(D z) {
    D p = 3.1019829842464145e-09lf * z + 2.1029323644533614e-08lf;
    p = p * z + 2.2014528078241714e-07lf;
    p = p * z + 2.164009673342492e-06lf;
    p = p * z + 2.1377906962718512e-05lf;
    p = p * z + 0.00021164019387899386lf;
    p = p * z + 0.002116402118058104lf;
    p = p * z + 0.022222222222146357lf;
    p = p * z + 0.33333333333333454lf;
    return p;
}

// (asin(s) - s) / s^3, given z = s^2. Error 1.5e-17.
D asin_series(D z) {
    D p = 0.03191225115133078lf * z - 0.016224252497759318lf;
    p = p * z + 0.01952828628228079lf;
    p = p * z + 0.006527957854216832lf;
    p = p * z + 0.012169218493642468lf;
    p = p * z + 0.013885233878467622lf;
    p = p * z + 0.017359704994269108lf;
    p = p * z + 0.022371758029012968lf;
    p = p * z + 0.030381959138210568lf;
    p = p * z + 0.04464285682828577lf;
    p = p * z + 0.0750000000033709lf;
    p = p * z + 0.16666666666665408lf;
    return p;
}

// (atan(s) - s) / s^3, given z = s^2. Error 4.6e-18.
D atan_series(D z) {
    D p = 1.3230092986055452e-05lf * z - 0.00015221228598106884lf;
    p = p * z + 0.0008315660061696279lf;
    p = p * z - 0.002885631210637641lf;
    p = p * z + 0.007197934569894097lf;
    p = p * z - 0.0139026566317466lf;
    p = p * z + 0.021987170215552732lf;
    p = p * z - 0.029905829662354364lf;
    p = p * z + 0.036643216838978726lf;
    p = p * z - 0.04219246661754796lf;
    p = p * z + 0.04722349676015859lf;
    p = p * z - 0.05253527218036291lf;
    p = p * z + 0.058805299198663244lf;
    p = p * z - 0.06666404444860687lf;
    p = p * z + 0.07692279891929753lf;
    p = p * z - 0.09090907008091799lf;
    p = p * z + 0.11111111007360361lf;
    p = p * z - 0.14285714282588738lf;
    p = p * z + 0.1999999999995176lf;
    p = p * z - 0.3333333333333307lf;
    return p;
}

// erf(a) / a - 1 up to 1, given z = a^2. Error 1.4e-17.
D erf_series(D z) {
    D p = -7.768521539451834e-10lf * z + 1.3704646862156806e-08lf;
    p = p * z - 1.6204719452462808e-07lf;
    p = p * z + 1.6446902627622807e-06lf;
    p = p * z - 1.4924691638904001e-05lf;
    p = p * z + 0.00012055292359564099lf;
    p = p * z - 0.0008548325882234805lf;
    p = p * z + 0.0052239776049469245lf;
    p = p * z - 0.026866170642932893lf;
    p = p * z + 0.11283791670942667lf;
    p = p * z - 0.3761263890318346lf;
    p = p * z + 0.12837916709551256lf;
    return p;
}

// √π - (e^-a^2 / erfc(a) - 1) / a, as a quotient. Error 2.8e-18.
D erfc_bend_top(D a) {
    D p = 1.6169754067932815e-05lf * a + 0.0003352793782474429lf;
    p = p * a + 0.0034110478401695203lf;
    p = p * a + 0.022049194122602114lf;
    p = p * a + 0.09911761808608578lf;
    p = p * a + 0.32043830341923657lf;
    p = p * a + 0.7454908067421429lf;
    p = p * a + 1.2088084665901868lf;
    p = p * a + 1.251766929200166lf;
    p = p * a + 0.6440746838100031lf;
    return p;
}
D erfc_bend_bottom(D a) {
    D p = 1.6169754068021496e-05lf * a + 0.000349609449667239lf;
    p = p * a + 0.003720881148753609lf;
    p = p * a + 0.02533240907483508lf;
    p = p * a + 0.12125804881709017lf;
    p = p * a + 0.42463871025975497lf;
    p = p * a + 1.100141714215478lf;
    p = p * a + 2.084428809096731lf;
    p = p * a + 2.776016955897491lf;
    p = p * a + 2.367747890530611lf;
    p = p * a + 1.0lf;
    return p;
}

// erfinv(x) / x - 1, given w = -ln(1 - x^2). Error 1.9e-17.
D erfinv_series(D w) {
    D p = -4.158973946811365e-15lf * w + 2.6222485059495757e-13lf;
    p = p * w - 4.750680335458104e-12lf;
    p = p * w + 3.739505337168787e-11lf;
    p = p * w - 9.792765364435631e-11lf;
    p = p * w - 3.353583017390301e-10lf;
    p = p * w + 4.3409796594265473e-10lf;
    p = p * w + 2.319630433308398e-08lf;
    p = p * w - 3.767055041292687e-08lf;
    p = p * w - 1.0122979443205533e-06lf;
    p = p * w + 2.0198630335913073e-06lf;
    p = p * w + 4.661148326461768e-05lf;
    p = p * w - 0.00012804330389118326lf;
    p = p * w - 0.0023351016402939455lf;
    p = p * w + 0.011549342038175276lf;
    p = p * w + 0.23201366653465733lf;
    p = p * w - 0.113773074547242lf;
    return p;
}

// s - erfcinv(y), given s = sqrt(-ln y), as a quotient. Error 1.2e-18.
D erfcinv_gap_top(D s) {
    D p = 4.594051733655406e-12lf * s + 3.118124613087383e-08lf;
    p = p * s + 8.433794800445472e-06lf;
    p = p * s + 0.0006046205736791222lf;
    p = p * s + 0.015937749389815778lf;
    p = p * s + 0.17676961956474557lf;
    p = p * s + 0.8969854084222567lf;
    p = p * s + 2.260996437325581lf;
    p = p * s + 2.845091535859017lf;
    p = p * s + 1.820230728713014lf;
    p = p * s + 1.0100111567986882lf;
    p = p * s - 0.0016952031668877761lf;
    return p;
}
D erfcinv_gap_bottom(D s) {
    D p = 8.401928815194085e-09lf * s + 2.981794862537822e-06lf;
    p = p * s + 0.00026687982690907716lf;
    p = p * s + 0.00878559560525764lf;
    p = p * s + 0.12442739445399073lf;
    p = p * s + 0.8344117198111254lf;
    p = p * s + 2.9014503317216627lf;
    p = p * s + 5.622274016574662lf;
    p = p * s + 6.350274033245422lf;
    p = p * s + 5.2753869245860985lf;
    p = p * s + 2.725388841686944lf;
    p = p * s + 1.0lf;
    return p;
}
