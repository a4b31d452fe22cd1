//! Keeps the library mapped after its class loader has gone: threads that outlive the loader still run our
//! thread-local destructors. macOS never unloads a library that has thread-locals, and Windows drops the destructors.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os != "macos" && os != "windows") {
        println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    }
}
