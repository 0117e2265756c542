/**
 * @name Extracted file
 * @description Lists the source files in the database, so that silence about one can be trusted.
 * @kind problem
 * @problem.severity recommendation
 * @id secoracle/extracted
 */

import cpp

from File file
where file.fromSource() and exists(file.getRelativePath())
select file, "This file was extracted."
