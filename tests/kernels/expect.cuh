// Stores the line of an expectation that does not hold.
#define EXPECT(...) ((__VA_ARGS__) ? 0 : *failed_line = __LINE__)
