// assert is built in, but knows only of an NDEBUG that is among the options.
#ifdef NDEBUG
#undef assert
#define assert(...) ((void)0)
#endif
