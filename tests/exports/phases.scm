;;; Runs phases of a package in the current folder, since Guix cannot build without a network.
;;; Usage: guix repl -- phases.scm MODULE VARIABLE OUTPUT PHASE...
;;; The phase "flags" prints the configure flags, and "description" the rendered description.

(use-modules (guix build utils) (guix gexp) (guix packages) (guix ui) (ice-9 match))

(match-let (((_ module variable output . names) (command-line)))
  (define package
    (module-ref (resolve-interface (list 'rocbuild (string->symbol module)))
                (string->symbol variable)))
  (define (argument keyword)
    (eval `(let ((*approximate* (lambda () ,output)) ;stands for any file of the store
                 (%standard-phases (map list '(unpack install patch-shebangs))))
             ,(gexp->approximate-sexp (cadr (memq keyword (package-arguments package)))))
          (current-module)))
  (for-each (match-lambda
              ("flags" (for-each (lambda (flag) (format #t "~a~%" flag))
                                 (argument #:configure-flags)))
              ("description" (display (package-description-string package)))
              (name ((assq-ref (argument #:phases) (string->symbol name)))))
            names))
