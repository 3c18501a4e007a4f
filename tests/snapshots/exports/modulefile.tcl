#%Module1.0
proc ModulesHelp {} {
    puts stderr "app 1.0"
}
module-whatis "app 1.0"
conflict rocm
append-path ROCBUILD_MODULES [module-info name]

# Unloading gives a variable its earlier value back. Modules has this command only since 5.1.
if {[info commands pushenv] eq ""} {
    proc pushenv {name value} {
        regsub -all {[^A-Za-z0-9]} "ROCBUILD_SAVED_[module-info name]_$name" _ saved
        if {[module-info mode load] && [info exists ::env($name)]} {
            setenv $saved $::env($name)
        }
        if {[module-info mode remove] && [info exists ::env($saved)]} {
            unsetenv $name $::env($saved)
            setenv $saved {}
        } else {
            setenv $name $value
        }
    }
}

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

push APP_HOME "[WORLD]/p"
push APP_ODD "\$a \[b\] \"c\" \\d"

prepend-path CMAKE_PREFIX_PATH "[WORLD]/p"
if {![info exists ::env(MANPATH)] || [info exists ::env(ROCBUILD_DEFAULT_MANPATH)]} {
    append-path MANPATH ""
    push ROCBUILD_DEFAULT_MANPATH 1
}
prepend-path MANPATH "[WORLD]/p/share/man"
prepend-path PATH "[WORLD]/p/bin"
