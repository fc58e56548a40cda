# The tag that C++ throws with. It belongs in the compiler's library, which Debian builds without it.
.globl __cpp_exception
.tagtype __cpp_exception i32
__cpp_exception:
