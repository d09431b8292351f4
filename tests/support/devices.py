"""Plausible rates for kinds of device. They are made up for the tests, and are no measurements."""

from glbackend.core.driver_profile import Rates

RATES = {
    # 40 GB/s, 0.8 T instructions a second, and transfers that are copies in shared memory.
    "laptop": Rates(20e3, 150e3, 0.1, 0.00125, 0.005, 0.2, 0.3),
    # 500 GB/s, 10 T instructions a second, and a 10 GB/s bus.
    "discrete": Rates(15e3, 50e3, 0.008, 0.0001, 0.0002, 0.1, 0.15),
    # On two cores.
    "llvmpipe": Rates(60e3, 50e3, 0.45, 0.0125, 0.1, 0.1, 0.1),
}
