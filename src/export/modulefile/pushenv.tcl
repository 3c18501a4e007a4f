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
