;;; ptxlint.el --- Findings of ptxlint in compilation buffers  -*- lexical-binding: t -*-

;;; Commentary:

;; Load this file, then run M-x compile with `ptxlint --format short FILE'.

;;; Code:

(require 'compile)

(add-to-list
 'compilation-error-regexp-alist-alist
 '(ptxlint
   "^\\(.+?\\):\\([0-9]+\\):\\([0-9]+\\): \\(?:error\\|\\(warning\\)\\|\\(note\\)\\): .* \\[[a-z0-9-]+\\]$"
   1 2 3 (4 . 5)))
(add-to-list 'compilation-error-regexp-alist 'ptxlint)

(provide 'ptxlint)
;;; ptxlint.el ends here
