//! The checked-in header matches the Rust source, and compiles.

use std::process::Command;
use std::{env, fs};

const HEADER: &str = "include/ironscope.h";

#[test]
fn header_matches_the_source() {
    let config = cbindgen::Config::from_file("cbindgen.toml").unwrap();
    let mut generated = Vec::new();
    cbindgen::Builder::new().with_config(config).with_src("src/abi.rs").generate().unwrap().write(&mut generated);
    if env::var_os("UPDATE_HEADER").is_some() {
        fs::write(HEADER, &generated).unwrap();
    }
    assert!(
        fs::read(HEADER).unwrap() == generated,
        "{HEADER} is out of date. Run: UPDATE_HEADER=1 cargo test --package ironscope-ffi --test header"
    );
}

fn compile(variable: &str, default: &str, language: [&str; 2]) {
    let compiler = env::var(variable).unwrap_or_else(|_| default.into());
    let output = Command::new(&compiler)
        .args(language)
        .args(["-pedantic-errors", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", "-Iinclude", "tests/layout.c"])
        .arg(format!("-DTABLE_SIZE={}", size_of::<ironscope_ffi::Table>()))
        .output()
        .unwrap_or_else(|error| panic!("cannot run {compiler}: {error}"));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn header_compiles_as_c99() {
    compile("CC", "cc", ["-xc", "-std=c99"]);
}

#[test]
fn header_compiles_as_cpp17() {
    compile("CXX", "c++", ["-xc++", "-std=c++17"]);
}
