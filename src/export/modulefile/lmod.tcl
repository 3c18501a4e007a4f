# Lmod can read this file too. Its pushenv changes ::env before the earlier value is saved, and its
# prepend-path does not change ::env at all.
set is_lmod [info exists ::env(LMOD_VERSION_MAJOR)]
proc push {name value} {
    set earlier [array get ::env $name]
    pushenv $name $value
    if {$::is_lmod} {
        if {[info exists ::env($name)]} {unset ::env($name)}
        array set ::env $earlier
    }
}
