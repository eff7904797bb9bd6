/* The price of a European call option by Monte Carlo, beside Black and Scholes's formula. It is one kernel, in which
 * the random numbers and the payoffs never leave the registers. */
#include "sample.h"

static const double spot = 100, strike = 105, rate = 0.03, volatility = 0.2, years = 1;

static void simulate(kiln_array mean, kiln_array variance, int64_t paths)
{
    const double drift = (rate - volatility * volatility / 2) * years;
    kiln_fuse_begin(s);
    const kiln_array z = kiln_temp(s, KILN_F32, KILN_SHAPE(paths)), payoff = kiln_temp(s, KILN_F32, KILN_SHAPE(paths));
    kiln_random(s, z, KILN_NORMAL, 2024, kiln_int(0));
    KILN_MAP(s, payoff, "fmaxf(b * expf(c * a) - d, 0)", z, kiln_scalar(spot * exp(drift)),
             kiln_scalar(volatility * sqrt(years)), kiln_scalar(strike));
    kiln_reduce(s, mean, KILN_MEAN, payoff, KILN_ALL_AXES);
    kiln_reduce(s, variance, KILN_VARIANCE, payoff, KILN_ALL_AXES);
    CHECK(kiln_fuse_end(s));
}

static double by_formula(void)
{
    const double spread = volatility * sqrt(years), d = (log(spot / strike) + rate * years) / spread + spread / 2;
    return (spot * erfc(-d / M_SQRT2) - strike * exp(-rate * years) * erfc((spread - d) / M_SQRT2)) / 2;
}

int main(void)
{
    open_kiln(NULL);
    const int64_t paths = device.simulated ? 1 << 18 : 1 << 28;
    const kiln_array moments = kiln_new(s, KILN_F32, KILN_SHAPE(2));
    double host[2], us;
    simulate(kiln_at(moments, 0, 0), kiln_at(moments, 0, 1), paths);
    printf("%ld paths, launches: %ld\n", (long)paths, launches());
    CHECK(kiln_download_array(s, host, KILN_F64, 2, moments));
    GPU_TIME(us) simulate(kiln_at(moments, 0, 0), kiln_at(moments, 0, 1), paths);

    const double discount = exp(-rate * years), price = discount * host[0],
                 error = discount * sqrt(host[1] / (double)paths);
    printf("The price is %.4f +- %.4f, in %s us. The formula gives %.4f.\n", price, error, figure(us), by_formula());
    require(fabs(price - by_formula()) < 4 * error, "the price is wrong");
    FREE(moments);
    kiln_close(ctx);
    return 0;
}
