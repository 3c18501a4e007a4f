use super::*;
use Processor::*;

const SEEDS: u64 = 40;

fn launches(processor: Processor) -> impl Iterator<Item = Launch> {
    (0..SEEDS).map(move |seed| Launch {
        seed,
        late_stores: true,
        ..Launch::new(processor, 2)
    })
}

/// The first wave stores data and a second word. After a barrier, the other wave sets a flag.
/// Counts the seeds for which a peer can see the flag without the data.
fn early_flags(processor: Processor, before_barrier: &str, before_flag: &str) -> usize {
    let program = format!(
        "v_mov_b32 v1, 0; v_mov_b32 v2, 1; v_cmp_gt_u32 vcc, 32, v0; s_cbranch_vccz 5
         global_store_dword v1, v2, s[0:1]; global_store_dword v1, v2, s[0:1] offset:8
         {before_barrier}; s_barrier; s_endpgm
         s_barrier; {before_flag}; global_store_dword v1, v2, s[0:1] offset:4; s_endpgm"
    );
    let is_early = |launch: &Launch| {
        let (mut running, mut early) = (launch.start(&program), false);
        while running.step().unwrap() != Progress::Done {
            early |= running.buffer.read(DATA) == [0, 1];
        }
        assert_eq!(running.buffer.read(DATA), [1, 1, 1]);
        early
    };
    launches(processor).filter(is_early).count()
}

#[test]
fn a_flag_overtakes_data_unless_the_storing_wave_waits_for_it() {
    for (processor, wait, is_enough) in [
        (Gfx90a, "s_waitcnt lgkmcnt(0)", false),
        (Gfx90a, "s_waitcnt vmcnt(2)", false),
        (Gfx90a, "s_waitcnt vmcnt(1)", true),
        (Gfx90a, "s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)", true),
        (Gfx1030, "s_waitcnt vmcnt(0)", false),
        (Gfx1030, "s_waitcnt_vscnt null, 0x2", false),
        (Gfx1030, "s_waitcnt_vscnt null, 0x0", true),
    ] {
        let early = early_flags(processor, wait, "s_waitcnt vmcnt(0)");
        let expected = if is_enough {
            0..1
        } else {
            SEEDS as usize / 4..SEEDS as usize + 1
        };
        assert!(expected.contains(&early), "{processor}, {wait}: {early}");
    }
}

#[test]
fn on_gfx942_a_write_back_covers_the_stores_of_the_group() {
    assert_eq!(early_flags(Gfx942, "s_nop 0", "buffer_wbl2 sc1"), 0);
    assert_ne!(early_flags(Gfx942, "s_nop 0", "buffer_inv sc1"), 0);
}

#[test]
fn a_group_sees_its_own_stores_and_keeps_their_order() {
    // Each lane stores its number, and then copies and overwrites the word of the other wave's
    // lane.
    let program = "v_lshlrev_b32 v1, 2, v0; global_store_dword v1, v0, s[0:1]; s_barrier
        v_xor_b32 v2, 0x100, v1; global_load_dword v3, v2, s[0:1]
        global_store_dword v1, v3, s[0:1] offset:512; s_barrier
        global_store_dword v2, v1, s[0:1] offset:512; global_store_dword v1, v3, s[0:1] offset:1024
        s_endpgm";
    for launch in launches(Gfx90a) {
        let buffer = launch.start(program).finish();
        assert_eq!(
            buffer.read::<128>(DATA + 512),
            std::array::from_fn(|i| (i as u32 ^ 64) * 4)
        );
        assert_eq!(
            buffer.read::<128>(DATA + 1024),
            std::array::from_fn(|i| i as u32 ^ 64)
        );
    }
}

#[test]
fn a_store_that_is_never_waited_for_arrives_before_the_kernel_counts_as_waiting() {
    let program = "v_mov_b32 v1, 0; v_mov_b32 v2, 7; global_store_dword v1, v2, s[0:1]
        s_barrier; s_sleep 1; s_branch 65534";
    for launch in launches(Gfx1100) {
        let mut running = launch.start(program);
        assert_eq!(running.settle().unwrap(), Progress::Waiting);
        assert_eq!(running.buffer.read(DATA), [7]);
    }
}
