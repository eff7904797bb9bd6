/* The largest eigenvalue of a matrix whose rows are split over MPI ranks, each with a GPU of its machine.
 * usage: mpirun -n 4 mpi_power_iteration */
#include "sample.h"

#include <mpi.h>

enum { STEPS = 30 };

/* KILN_DEVICE, where it is set, wins. */
static void open_local_device(void)
{
    MPI_Comm machine;
    int local_rank, devices;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    MPI_Comm_rank(machine, &local_rank);
    MPI_Comm_free(&machine);
    CHECK(kiln_get_device_count(&devices));
    char ordinal[16];
    snprintf(ordinal, sizeof ordinal, "%d", local_rank % devices);
    open_kiln(&(kiln_options){.device = getenv("KILN_DEVICE") ? NULL : ordinal});
}

/* Of A(i, j) = 1 / (1 + i + j). */
static double eigenvalue(MPI_Comm team, int n)
{
    int rank, ranks;
    MPI_Comm_rank(team, &rank);
    MPI_Comm_size(team, &ranks);
    int *starts = calloc(2 * (size_t)ranks, sizeof *starts);
    double *whole = calloc((size_t)n, sizeof *whole), norm = 0;
    require(starts && whole, "the host is out of memory");
    int *counts = starts + ranks;
    for (int r = 0; r < ranks; r++) starts[r] = r * n / ranks, counts[r] = (r + 1) * n / ranks - starts[r];
    const int64_t rows = counts[rank];

    const kiln_array A = kiln_new(s, KILN_F64, KILN_SHAPE(rows, n)), x = kiln_new(s, KILN_F64, KILN_SHAPE(n));
    const kiln_array y = kiln_new(s, KILN_F64, KILN_SHAPE(rows)), length = kiln_new(s, KILN_F64, KILN_SHAPE(1));
    const kiln_array all = kiln_arange(KILN_I32, n), mine = kiln_slice(all, 0, starts[rank], starts[rank] + rows, 1);
    CHECK(KILN_MAP(s, A, "1.0 / (1 + a + b)", kiln_new_axis(mine, 1), all));
    CHECK(kiln_fill(s, x, kiln_scalar(1)));
    for (int i = 0; i < STEPS; i++) {
        CHECK(kiln_gemv(s, y, 1, A, x, 0));
        CHECK(kiln_download_array(s, whole + starts[rank], KILN_F64, rows, y));
        MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DOUBLE, whole, counts, starts, MPI_DOUBLE, team);
        CHECK(kiln_upload_array(s, x, whole, KILN_F64, n));
        CHECK(kiln_reduce(s, length, KILN_NORM2, x, KILN_ALL_AXES));
        CHECK(kiln_div(s, x, x, length));
    }
    CHECK(kiln_read(s, &norm, length));
    FREE(A, x, y, length);
    free(starts);
    free(whole);
    return norm;
}

int main(int argc, char **argv)
{
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    open_local_device();
    const int n = device.simulated ? 101 : 4001;
    const double together = eigenvalue(MPI_COMM_WORLD, n);
    if (rank == 0) {
        const double alone = eigenvalue(MPI_COMM_SELF, n);
        printf("%d x %d: %d ranks find %.12f, and one alone %.12f\n", n, n, ranks, together, alone);
        require(fabs(together - alone) < 1e-12 && alone > 1, "the answers differ");
    }
    kiln_close(ctx);
    MPI_Finalize();
    return 0;
}
