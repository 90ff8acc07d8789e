from darkcli.project.splits import list_of as list_of
from darkcli.project.splits import pictures_of as pictures_of
from darkcli.project.splits import splits_of_data as splits_of_data
from darkcli.project.splits import splits_of_path as splits_of_path
