// An operand's place in a box (box.cuh), as a thread walks through it. `get` gives the value that is so many steps of
// the walk further on, `advance` goes there, and `move` goes anywhere.
#pragma once
#include "box.cuh"

namespace kiln {

template <class T, int STAGE> struct Staged : kiln__staged_args {
    using Value = Wide<T>;
};

template <class T, int STAGE> struct StagedOutput : Staged<T, STAGE> {
};

template <class T, int RANK> using DirectOutput = Output<ACCESS_STRIDED, T, 1, RANK>;

// Where cursors start. The box's stages begin at byte `buffer` of the shared memory.
template <int RANK> struct Start {
    const Stage<RANK> *stages;
    const Box<RANK> &box;
    const Offset<RANK> &at;
    int buffer;
};

// This one is for scalars.
template <class Of, int RANK> struct Cursor {
    typename Of::Value value;

    __device__ Cursor(const Of &of, const Start<RANK> &) : value(of.get(false, 0)) {}
    __device__ typename Of::Value get(int) const { return value; }
    __device__ void advance(int) {}
    __device__ void move(const Offset<RANK> &) {}
};

template <class T, int RANK> struct Cursor<Index<T, RANK>, RANK> {
    const Index<T, RANK> &of;
    i64 index;

    __device__ Cursor(const Index<T, RANK> &of, const Start<RANK> &start)
        : of(of), index(of.origin + of.offset(start.box.corner) + start.at.in(of))
    {
    }
    __device__ T get(int steps) const { return (T)(index + steps * of.step); }
    __device__ void advance(int steps) { index += steps * of.step; }
    __device__ void move(const Offset<RANK> &by) { index += by.in(of); }
};

template <class T, int STAGE, int RANK> struct Cursor<Staged<T, STAGE>, RANK> {
    const kiln__staged_args &of;
    const Stage<RANK> &stage;
    char *place;

    __device__ Cursor(const kiln__staged_args &of, const Start<RANK> &start)
        : of(of), stage(start.stages[STAGE]),
          place(shared_memory() + (start.buffer + stage.start(start.box) + stage.bytes_for(start.at.along)))
    {
    }
    __device__ T &element(int steps) const { return *(T *)(place + of.offset[steps]); }
    __device__ Wide<T> get(int steps) const { return widen(element(steps)); }
    __device__ void advance(int steps) { place += steps * stage.step; }
    __device__ void move(const Offset<RANK> &by) { place += stage.bytes_for(by.along); }
};

// An output's element, which is stored at the end of the statement that assigns it.
template <class T> struct Assigned {
    T &to;
    Wide<T> value = {};

    __device__ operator Wide<T> &() { return value; }
    __device__ ~Assigned() { to = narrow<T>(value); }
};

template <class T, int STAGE, int RANK> struct Cursor<StagedOutput<T, STAGE>, RANK> : Cursor<Staged<T, STAGE>, RANK> {
    using Cursor<Staged<T, STAGE>, RANK>::Cursor;

    __device__ Assigned<T> get(int steps) const { return {this->element(steps)}; }
};

template <class T, int RANK> struct Cursor<DirectOutput<T, RANK>, RANK> {
    const View<RANK> &of;
    T *place;

    __device__ Cursor(const View<RANK> &of, const Start<RANK> &start)
        : of(of), place((T *)of.data + of.offset(start.box.corner) + start.at.in(of))
    {
    }
    __device__ Assigned<T> get(int steps) const { return {*(T *)((char *)place + steps * of.step)}; }
    __device__ void advance(int steps) { place = (T *)((char *)place + steps * of.step); }
    __device__ void move(const Offset<RANK> &by) { place += by.in(of); }
};

} // namespace kiln
