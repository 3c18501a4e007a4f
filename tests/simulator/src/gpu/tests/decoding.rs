use super::*;
use crate::gpu::unsupported_instructions;

#[test]
fn nothing_unknown_is_ignored() {
    for (text, reason) in [
        ("v_sin_f32_e32 v1, v0", "the instruction is unknown"),
        ("s_sethalt 1", "the instruction is unknown"),
        ("v_add_f32_e64 v1, v0, v0 mul:2", "`mul:2` is unknown"),
        ("v_add_f32_e64 v1, v0, v0 clamp", "`clamp` is unknown"),
        ("v_mov_b32_e32 v1, ttmp0", "an operand is missing"),
        ("v_mov_b32_e32 v1, v0, v0", "there are too many operands"),
        ("v_add_f64 v[2:3], v0, v0", "an operand has the wrong size"),
        ("ds_read_b32 v1, v0 gds", "`gds` is unknown"),
        (
            "buffer_load_dword v1, v0, s[0:3], 0 idxen",
            "`idxen` is unknown",
        ),
        (
            "s_getreg_b32 s0, hwreg(HW_REG_MODE)",
            "the hardware register is unknown",
        ),
    ] {
        assert_eq!(Bench::new(Processor::Gfx90a).error(text), reason, "{text}");
    }
}

#[test]
fn damaged_text_never_panics_the_decoder() {
    let samples = [
        "v_pk_fma_f16 v1, v2, v3, v4 op_sel:[0,1,1] op_sel_hi:[1,0,0]",
        "flat_atomic_cmpswap_x2 v[0:1], v[2:3], v[4:7] offset:8 glc",
        "ds_write2_b64 v6, v[0:1], v[2:3] offset0:31 offset1:32",
        "buffer_store_byte_d16_hi v1, off, s[0:3], s33 offset:4",
        "v_dual_mov_b32 v1, v2 :: v_dual_cndmask_b32 v2, -|v1|, 0x10",
        "s_bfe_i64 s[0:1], s[2:3], 0x80000",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for text in samples {
        assert!(isa::decode(Processor::Gfx1100, text).is_ok(), "{text}");
        let rejected = (0..500).filter(|_| {
            let start = random.usize(..text.len());
            let end = random.usize(start..text.len()) + 1;
            let damaged = [&text[..start], &text[end..]].concat();
            isa::decode(Processor::Gfx1100, &damaged).is_err()
        });
        assert!(rejected.count() > 250, "{text}");
    }
}

#[test]
fn a_disassembly_is_checked_for_what_is_lacking() {
    let disassembly = "0000000000001000 <kernel>:
\ts_mov_b32 s0, 1     // 000000001000: BE800081
\tv_sin_f32_e32 v1, v0 // 000000001004: 7E025300
\tv_sin_f32_e32 v2, v0 // 000000001008: 7E045300
\t\t...
";
    assert_eq!(
        unsupported_instructions(Processor::Gfx906, disassembly),
        ["v_sin_f32_e32 v1, v0: the instruction is unknown"]
    );
}

#[test]
fn freed_code_is_decoded_again() {
    let mut running = Launch::new(Processor::Gfx90a, 1).start("s_endpgm; s_trap 2");
    assert_eq!(running.settle().unwrap(), Progress::Done);
    running.buffer.write(CODE, &[2]);
    running.interpreter.forget_code(CODE, 4);
    running.dispatch = running
        .interpreter
        .start(PACKET, 0, &running.buffer)
        .unwrap();
    assert!(
        running
            .settle()
            .unwrap_err()
            .to_string()
            .contains("trapped")
    );
}

#[test]
fn processors_are_known_by_their_names() {
    for processor in Processor::ALL {
        assert_eq!(processor.to_string().parse(), Ok(processor));
    }
    assert!(
        "gfx803"
            .parse::<Processor>()
            .unwrap_err()
            .contains("gfx906, gfx908")
    );
}
