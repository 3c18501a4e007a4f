if {[module-info mode load] && [info exists ::env(LD_LIBRARY_PATH)]} {
    set found {}
    set folders [split $::env(LD_LIBRARY_PATH) :]
    if {$is_lmod} {set folders [concat [split $added :] $folders]}
    foreach folder $folders {
        set hidden {}
        foreach library $libraries {
            set name [file tail $library]
            if {[lsearch -exact $found $name] >= 0} continue
            if {[catch {file stat $library own; file stat $folder/$name other}]} continue
            lappend found $name
            if {$own(dev) != $other(dev) || $own(ino) != $other(ino)} {lappend hidden $name}
        }
        if {[llength $hidden] > 0} {
            set names [join $hidden {, }]
            puts stderr "warning: $folder, on LD_LIBRARY_PATH, hides libraries that [module-info name] should load: $names"
        }
    }
}
