"""The sizes that bound memory, on the driver and on the executors."""

DRIVER_BYTES = 1 << 30

# The driver gives a quarter each to the class sums, the solver and the sample. The rest is working room.
SOLVER_BYTES = DRIVER_BYTES // 4
SAMPLE_NONZEROS = DRIVER_BYTES // 4 // 32
SAMPLE_STUDENTS = 100_000

# One call scores a whole cohort of up to this many students. A larger one is dealt at random into parts.
WHOLE_COHORT_STUDENTS = 50_000

# An executor sends on its share of the class sums, and starts again, when they have this many non-zeros.
PARTIAL_SUM_NONZEROS = 2_000_000

# Arithmetic on students is done in chunks of about this many non-zero cells, or students × periods.
CHUNK_NONZEROS = 250_000
CHUNK_PERIODS = 2_000_000


def bucket_count(cells: int) -> int:
    """Return how many hash buckets of class sums the driver can hold for tensors of this many cells.

    It is a power of two, from the 8 that three splits into halves need, up to 64.
    """
    bytes_per_bucket = 2 * cells * 8
    buckets = 64
    while buckets > 8 and buckets * bytes_per_bucket > DRIVER_BYTES // 4:
        buckets //= 2
    return buckets
