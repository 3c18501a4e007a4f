use super::*;
use Processor::*;
use std::collections::BTreeSet;

fn launches(waves: u32) -> impl Iterator<Item = Launch> {
    (0..40).map(move |seed| Launch {
        seed,
        ..Launch::new(Gfx90a, waves)
    })
}

#[test]
fn polling_is_waiting_until_the_flag_is_set() {
    let polls = [
        "global_load_dword v2, v1, s[0:1] glc",
        "global_atomic_add v2, v1, v1, s[0:1] glc",
    ];
    for (poll, launch) in launches(3).flat_map(|launch| polls.map(|poll| (poll, launch))) {
        // The first wave polls and counts its spins on the stack. The others stand at a barrier.
        let mut running = launch.start(&format!(
            "v_mov_b32 v1, 0; v_cmp_gt_u32 vcc, 64, v0; s_cbranch_vccz 5
             {poll}; v_add_u32 v3, 1, v3; scratch_store_dword off, v3, off
             v_cmp_eq_u32 vcc, 0, v2; s_cbranch_vccnz 65531
             s_barrier; s_endpgm"
        ));
        assert_eq!(running.settle().unwrap(), Progress::Waiting);
        let before = running.dispatch.instructions();
        for _ in 0..100 {
            assert_eq!(running.step().unwrap(), Progress::Waiting);
        }
        assert_eq!(running.dispatch.instructions() - before, 100 * 5);
        assert_eq!(
            running.dispatch.describe_waves(&running.buffer),
            "group 0, wave 0: polling in kernel+12
group 0, waves 1 to 2: at a barrier in kernel+36
"
        );
        running.buffer.write(DATA, &[1]);
        running.finish();
    }
}

#[test]
fn a_loop_that_computes_or_reads_on_is_never_waiting() {
    for body in ["s_nop 0", "global_load_dword v2, v1, s[0:1]"] {
        let program = format!(
            "v_mov_b32 v1, 0; {body}; v_add_u32 v1, 4, v1
             v_cmp_gt_u32 vcc, 0x1000, v1; s_cbranch_vccnz 65532; s_endpgm"
        );
        for launch in launches(1) {
            launch.start(&program).finish();
        }
    }
}

/// What the second of two waves reads of a word of LDS that the first one overwrites.
fn value_seen(launch: &Launch, between: &str) -> u32 {
    let program = format!(
        "v_mov_b32 v1, 0; v_mov_b32 v2, 1; ds_write_b32 v1, v1; s_barrier
         v_cmp_gt_u32 vcc, 64, v0; s_cbranch_vccz 3
         {between}; ds_write_b32 v1, v2; s_endpgm
         ds_read_b32 v3, v1; {between}; global_store_dword v1, v3, s[0:1]; s_endpgm"
    );
    launch.start(&program).finish().read::<1>(DATA)[0]
}

#[test]
fn seeds_show_both_outcomes_of_a_race_and_a_barrier_leaves_one() {
    let outcomes = |between| Vec::from_iter(launches(2).map(|launch| value_seen(&launch, between)));
    assert_eq!(BTreeSet::from_iter(outcomes("s_nop 0")), [0, 1].into());
    assert_eq!(outcomes("s_nop 0"), outcomes("s_nop 0"));
    assert_eq!(BTreeSet::from_iter(outcomes("s_barrier")), [0].into());
}
