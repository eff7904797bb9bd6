/* CUDA's math API on the simulator. On a GPU, the same values are asked of CUDA itself. */
#include "cuda/toolkit.h"
#include "workload.h"

#include <ctype.h>
#include <math.h>

/* The tolerance is relative. */
static const struct {
    const char *call;
    double value, tolerance;
} values[] = {
#define FLOAT(call, value) \
    {                      \
#call, value, 1e-5 \
    }
#define DOUBLE(call, value) \
    {                       \
#call, value, 1e-13 \
    }
#define EXACT(call, value) \
    {                      \
#call, value, 0    \
    }
    FLOAT(normcdff(1), 0.8413447460685429),
    FLOAT(sinpif(0.25F), M_SQRT1_2),
    FLOAT(rnorm3df(2, 3, 6), 1 / 7.),
    FLOAT(normf(2, singles), 5),
    FLOAT(exp10f(2), 100),
    FLOAT(j0f(1), 0.7651976865579666),
    FLOAT(erfinvf(-0.5F), -0.4769362762044699),
    DOUBLE(normcdf(-10.), 7.619853024160526e-24),
    DOUBLE(normcdfinv(0.975), 1.959963984540054),
    DOUBLE(erfinv(1e-20), 0.886226925452758e-20),
    DOUBLE(erfinv(0.9), 1.1630871536766743),
    DOUBLE(erfc(erfcinv(0.5)), 0.5),
    DOUBLE(erfcinv(1e-300), 26.209469960516124),
    DOUBLE(erfcx(1.), 0.427583576155807),
    DOUBLE(erfcx(100.), 0.005641613782989433),
    DOUBLE(cospi(1 / 3.), 0.5),
    DOUBLE(cyl_bessel_i0(1.), 1.2660658777520084),
    DOUBLE(cyl_bessel_i1(-10.), -2670.988303701255),
    {"jn(2, 1.)", 0.1149034849319005, 5e-11}, /* CUDA promises an absolute error of 5e-12 */
    DOUBLE(norm4d(1e300, 1e300, 1e300, 1e300), 2e300),
    DOUBLE(rcbrt(-8.), -0.5),
    EXACT(erfinv(1.), INFINITY),
    EXACT(isnan(erfcinv(3.)), 1),
    EXACT(sinpi(1e15), 0),
    EXACT(cospi(2.5), 0),
    EXACT(sizeof normcdf(1.F), 4),
    EXACT(frexpf(12, &exponent), 0.75),
    EXACT(modff(-2.5F, singles), -0.5),
    EXACT(llround(-2.5), -3),
    EXACT(__fadd_rn(1, 0x1p-30F), 1),
    EXACT(__fadd_ru(1, 0x1p-30F), 1 + 0x1p-23),
    EXACT(__dsub_rz(1, 0x1p-60), 1 - 0x1p-53),
    EXACT(__fmaf_rd(-1, 0x1p-30F, -1), -1 - 0x1p-23),
    EXACT(__fsqrt_ru(2) - __fsqrt_rd(2), 0x1p-23),
    EXACT(__float2int_rn(2.5F), 2),
    EXACT(__float2int_rd(-0.5F), -1),
    EXACT(__float2uint_rz(1e20F), 4294967295.),
    EXACT(__int2float_ru(16777217), 16777218),
    EXACT(__double2float_rd(1 - 0x1p-40), 1 - 0x1p-24),
    EXACT(__double2hiint(1), 0x3FF00000),
    EXACT(__brev(6), 0x60000000),
    EXACT(__byte_perm(0x33221100, 0x77665544, 0x0527), 0x00552277),
    EXACT(__mul24(0x1FFFFFF, 5), -5),
    EXACT(__mulhi(-1, 2), -1),
    EXACT(__funnelshift_l(0x80000000, 1, 33), 3),
    EXACT(__dp4a(0x0102FF04, 0x01010101, 10), 16),
    EXACT(__vaddus4(0xF0010203, 0x20010101), 0xFF020304),
    EXACT(__vcmpgts2(0x8000FFFF, 0x0001FFFE), 0xFFFF),
    EXACT(__vsadu4(0x01020304, 0x04030201), 8),
    EXACT(__vimax3_s16x2_relu(0xFFFF0001, 0xFFFE0005, 0xFFFD0003), 5)};

START_TEST(functions_give_their_values)
{
    kiln__text source = {0};
    kiln__text_format(&source, "__global__ void k(double *out)\n{\nint exponent;\nfloat singles[] = {3, 4};\n");
    for (int i = 0; i < KILN_COUNT_OF(values); i++) kiln__text_format(&source, "*out++ = %s;\n", values[i].call);
    kiln__text_format(&source, "}\n");
    kiln_kernel *kernel = NULL;
    double got[KILN_COUNT_OF(values)], *out = NULL;
    OK(kiln_kernel_create(ctx, &(kiln_kernel_desc){"k", source.data}, &kernel));
    OK(kiln_malloc(s, sizeof got, (void **)&out));
    OK(kiln_launch(s, kernel, &(kiln_grid){.grid = {1}, .block = {1}}, KILN_ARGS(KILN_ARG(out))));
    OK(kiln_download(s, got, out, sizeof got));
    kiln__text wrong = {0};
    for (int i = 0; i < KILN_COUNT_OF(values); i++)
        if (got[i] != values[i].value && !(fabs(got[i] / values[i].value - 1) <= values[i].tolerance))
            kiln__text_format(&wrong, "%s is %.17g, not %.17g. ", values[i].call, got[i], values[i].value);
    EXPECT(!wrong.data && !wrong.failed, "%s", wrong.data);
    OK(kiln_free(s, out));
    kiln_kernel_destroy(kernel);
    kiln__text_free(&source);
}
END_TEST

/* Names the function whose declaration follows `at`: the first that is in lower case, past comments and directives. */
static void use_next_function(const char *at, kiln__text *source)
{
    for (; at && *at; at += at != NULL) {
        size_t length = 0;
        while (isalnum((unsigned char)at[length]) || at[length] == '_') length++;
        if (length && at[length + strspn(at + length, " ")] == '(' && islower((unsigned char)at[strspn(at, "_")])) {
            kiln__text_format(source, "using ::%.*s;\n", (int)length, at);
            return;
        }
        at = *at == '#' ? strchr(at, '\n') : strncmp(at, "/*", 2) == 0 ? strstr(at, "*/") : at + length - (length > 0);
    }
}

START_TEST(the_simulator_has_every_function_that_the_toolkit_documents)
{
    static const char *const headers[] = {"math_functions.h", "device_functions.h", "device_double_functions.h"};
    static const char group[] = "\\ingroup CUDA_MATH_";
    char toolkit[PATH_MAX], folder[PATH_MAX + 8], path[PATH_MAX + 64];
    const bool found = kiln__find_toolkit_headers("", toolkit);
    snprintf(folder, sizeof folder, "%s/crt", toolkit);
    SKIP_UNLESS(found && count_files(folder, headers[0], NULL) > 0, "it needs the toolkit's headers");

    kiln__text source = {0};
    int count = 0;
    kiln__text_format(&source, "__global__ void k() {}\nnamespace all {\n");
    for (int i = 0; i < KILN_COUNT_OF(headers); i++) {
        snprintf(path, sizeof path, "%s/%s", folder, headers[i]);
        for (const char *at = strstr(read_file(path)->data, group); at; at = strstr(at + 1, group), count++)
            use_next_function(strstr(at, "*/"), &source);
    }
    kiln__text_format(&source, "}\n");
    ck_assert(count > 400 && strstr(source.data, "::normcdff;") && strstr(source.data, "::__dadd_rz;"));
    kiln_context *sim = OPEN(.device = "sim");
    kiln_kernel *kernel = NULL;
    OK(kiln_kernel_create(sim, &(kiln_kernel_desc){"k", source.data}, &kernel));
    kiln_kernel_destroy(kernel);
    kiln_close(sim);
    kiln__text_free(&source);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD(functions_give_their_values);
    ADD(the_simulator_has_every_function_that_the_toolkit_documents);
}
