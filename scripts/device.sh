# shellcheck shell=sh
# Sourced with BUILD set. Unless KILN_DEVICE is set, it picks the simulator where there is no GPU, and says so.
if [ -z "${KILN_DEVICE:-}" ] && "$BUILD/kiln" info 2>/dev/null | grep '^device  *none'; then
    export KILN_DEVICE=sim
fi
if [ "${KILN_DEVICE:-}" = sim ]; then
    echo "Running on the simulator, whose times say nothing about a GPU."
fi
