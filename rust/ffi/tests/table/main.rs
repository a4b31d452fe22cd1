//! Both sides of the function table, with no JVM. `./dev stress` also runs these tests under valgrind.

mod codes;
mod futures;
mod races;
mod support;
