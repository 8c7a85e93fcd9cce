"""The curricula that a run can name."""

from boxpaint.curricula.base import NoCurriculum
from boxpaint.curricula.blur import WholeBlur
from boxpaint.curricula.class_difficulty import ClassDifficulty
from boxpaint.curricula.objblur import ObjBlur
from boxpaint.curricula.object_count import ObjectCount

AnyCurriculum = NoCurriculum | ObjBlur | WholeBlur | ClassDifficulty | ObjectCount
