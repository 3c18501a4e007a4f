//! The options that the cache understands. A job with any other option is left to clang.
//!
//! An option belongs here if it makes the tool write no second file, and if its effect depends only
//! on its text and on the paths that the tool looks at. A name that ends in `*` stands for all that
//! start that way. `clang -###` shows a job's options, and a build's log names the unknown ones.

/// What follows an option's name: in the same argument after a `*`, and otherwise in the next.
#[derive(Clone, Copy, PartialEq)]
pub enum Value {
    None,
    Text,
    /// A file that is read, and whose name clang draws at random.
    TemporaryFile,
    /// The name of what is written, which has no effect on the content.
    Output,
    /// One of `LLVM`.
    LlvmOption,
}

/// The first name that matches an argument decides.
pub type KnownOptions = [(Value, &'static str)];

pub const COMPILER: &KnownOptions = &[
    (Value::Output, "-o -dependency-file"),
    (
        Value::TemporaryFile,
        "-fcuda-include-gpubinary -fembed-offload-object=*",
    ),
    (Value::LlvmOption, "-mllvm"),
    (
        Value::Text,
        "-x -D -U -I -include -imacros -idirafter -iquote -isystem -isysroot -c-isystem \
         -cxx-isystem -objc-isystem -objcxx-isystem -internal-isystem -internal-externc-isystem \
         -resource-dir -main-file-name -dumpdir -source-date-epoch -ferror-limit -triple \
         -aux-triple -target-cpu -aux-target-cpu -tune-cpu -target-feature -aux-target-feature \
         -mrelocation-model -pic-level -stack-protector -stack-protector-buffer-size \
         -fvisibility -ftemplate-depth -fconstexpr-depth -fconstexpr-steps -fbracket-depth -MT \
         -mlink-builtin-bitcode -mlink-bitcode-file -function-alignment -mfpmath",
    ),
    // The action, the preprocessor and the messages.
    (
        Value::None,
        "-cc1 -emit-obj -emit-llvm-bc -emit-llvm -S -fno-verbose-asm -emit-llvm-uselists \
         -disable-free -clear-ast-before-backend \
         -disable-llvm-verifier -discard-value-names -D* -U* -I* -isystem* -MP -sys-header-deps \
         -fdepfile-entry=* -nostdsysteminc -nostdinc++ -nobuiltininc -fmacro-prefix-map=* -W* -w \
         -v -pedantic -pedantic-errors -fcolor-diagnostics -fno-caret-diagnostics \
         -fmessage-length=* -ftemplate-backtrace-limit=* -fmacro-backtrace-limit=*",
    ),
    // The language.
    (
        Value::None,
        "-std=* -fgnuc-version=* -fdeprecated-macro -fexceptions -fcxx-exceptions -fno-rtti \
         -fno-threadsafe-statics -fskip-odr-check-in-gmf -fno-implicit-modules -fno-autolink \
         -fsized-deallocation -fno-sized-deallocation -faligned-allocation -fno-signed-char \
         -fms-extensions -fno-builtin -fno-builtin-* -fwrapv -fwrapv-pointer -pthread -fopenmp \
         -fopenmp-simd -fopenmp-version=* -ftemplate-depth=* -fconstexpr-depth=* \
         -fconstexpr-steps=* -fbracket-depth=* -fnative-half-arguments-and-returns \
         -fallow-half-arguments-and-returns -ffreestanding -fgnu89-inline -fgnu-keywords \
         -fno-gnu-keywords -fshort-enums -fshort-wchar -fchar8_t -fno-char8_t -fdeclspec \
         -fms-compatibility-version=* -fno-operator-names -fstrict-flex-arrays=* \
         -flax-vector-conversions=* -fconst-strings -fcheck-new -fno-access-control -cl-* \
         -finclude-default-header -fdeclare-opencl-builtins -fblocks",
    ),
    // HIP.
    (
        Value::None,
        "-cuid=* -fcuda-is-device -fcuda-allow-variadic-functions -fgpu-rdc -nogpulib \
         -fhip-new-launch-api -fhip-kernel-arg-name -fgpu-allow-device-init -fgpu-defer-diag \
         -fgpu-approx-transcendentals -fgpu-default-stream=* --gpu-max-threads-per-block=* \
         -fno-hip-fp32-correctly-rounded-divide-sqrt -foffload-uniform-block \
         -fno-offload-uniform-block --offload-new-driver -mcode-object-version=* \
         -munsafe-fp-atomics -mprintf-kind=* -fatomic-* -fconvergent-functions",
    ),
    // Code generation.
    (
        Value::None,
        "-O* -vectorize-loops -vectorize-slp -funroll-loops -fno-unroll-loops -fno-inline \
         -fno-inline-functions -finline-functions -relaxed-aliasing -mrelax-all -mnoexecstack \
         -mconstructor-aliases -mframe-pointer=* -mcmodel=* -pic-is-pie -fno-plt -faddrsig \
         -funwind-tables=* -ffunction-sections -fdata-sections -fcommon -fvisibility=* \
         -fvisibility-inlines-hidden -fapply-global-visibility-to-externs \
         -fhalf-no-semantic-interposition -fsemantic-interposition -fcf-protection=* \
         -fstack-clash-protection -ftrivial-auto-var-init=* -flto=* -flto-unit \
         -mlink-builtin-bitcode-postopt -fmath-errno -ffp-contract=* -fno-rounding-math \
         -ffp-exception-behavior=* -fdenormal-fp-math=* -fdenormal-fp-math-f32=* -ffast-math \
         -ffinite-math-only -funsafe-math-optimizations -fno-signed-zeros -freciprocal-math \
         -fapprox-func -mreassociate -menable-no-infs -menable-no-nans -complex-range=* \
         -ftls-model=* -fno-delete-null-pointer-checks -fno-jump-tables -fstrict-enums \
         -fno-use-init-array -fmerge-all-constants -fno-experimental-relative-c++-abi-vtables \
         -mstackrealign -mprefer-vector-width=* -disable-red-zone -disable-llvm-passes \
         -frounding-math -fexperimental-strict-floating-point -ftrapv -Qn",
    ),
    // Debug information and sanitizers.
    (
        Value::None,
        "-debug-info-kind=* -dwarf-version=* -debugger-tuning=* -fdebug-compilation-dir=* \
         -fdebug-prefix-map=* -fcoverage-compilation-dir=* -fcoverage-prefix-map=* \
         -gno-column-info -gheterogeneous-dwarf* -gkey-instructions --compress-debug-sections=* \
         -fsanitize=* -fsanitize-recover=* -fsanitize-trap=* -fsanitize-merge=* \
         -fsanitize-address-use-after-scope -fsanitize-address-globals-dead-stripping \
         -fno-sanitize-address-use-odr-indicator -fno-sanitize-memory-param-retval \
         -fno-assume-sane-operator-new -fsanitize-ignorelist=* -fsanitize-system-ignorelist=*",
    ),
];

pub const LINKER: &KnownOptions = &[
    (Value::Output, "-o"),
    (Value::Text, "-flavor -m -z"),
    (
        Value::None,
        "-shared --no-undefined --whole-archive --no-whole-archive --gc-sections --strip-all \
         --strip-debug --build-id=sha1 --threads=* --lto-O* --lto-CGO* --lto-partitions=* -O* \
         -plugin-opt=O* -plugin-opt=mcpu=* --version-script=*",
    ),
    (Value::LlvmOption, "-plugin-opt=* -mllvm=* -mllvm"),
];

pub const BUNDLER: &KnownOptions = &[
    (
        Value::None,
        "-type=o -targets=* -bundle-align=* -unbundle -allow-missing-bundles -compress \
         -compression-level=* -input=/dev/null",
    ),
    (Value::TemporaryFile, "-input=*"),
    (Value::Output, "-output=*"),
];

/// The bundler also reads variables that have this in their names, such as `OFFLOAD_BUNDLER_COMPRESS`.
pub const IN_BUNDLERS_VARIABLES: &str = "BUNDLE";

/// Options of LLVM itself, without their dashes and their values.
pub const LLVM: &str = "mattr amdhsa-code-object-version amdgpu-internalize-symbols \
    amdgpu-early-inline-all amdgpu-function-calls amdgpu-kernarg-preload-count \
    amdgpu-spill-sgpr-to-vgpr amdgpu-coerce-illegal-types amdgpu-enable-lower-module-lds \
    enable-post-misched lsr-drop-solution greedy-reverse-local-assignment inline-threshold \
    unroll-threshold pragma-unroll-threshold force-import-all avail-extern-to-local \
    treat-scalable-fixed-error-as-warning";
