import pytest
from formats.exports import SCENE, contents, export, noted, pictures, put

from boxpaint import BoxpaintError, read_dataset

CAT = {"1": SCENE["1"][:1]}  # at 8, 4, 40, 20 in a picture of 80 by 40
HEADER = "filename,class,xmin,ymin,xmax,ymax"


@pytest.fixture
def read(tmp_path):
    pictures(tmp_path / "images")
    return lambda text: read_dataset(put(tmp_path / "boxes.csv", text).parent)


@pytest.mark.parametrize(
    "text",
    [
        "filename,width,height,class,xmin,ymin,xmax,ymax\n\n1.jpg,160,80,cat,16,8,80,40",
        "filename,width,height,class,xmin,ymin,xmax,ymax\n1.jpg,32,16,cat,8,4,40,20",
        ",image_names,cell_type,xmin,xmax,ymin,ymax\n0,1.jpg,cat,8,40,4,20",
        "ImageID,Source,LabelName,Confidence,XMin,XMax,YMin,YMax\n1,xclick,cat,1,0.1,0.5,0.1,0.5",
        "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name,image_width,image_height\n"
        "cat,8,4,32,16,1.jpg,80,40",
        "Image Path,Label,X1 (px),Y1 (px),X2 (px),Y2 (px)\nC:\\pets\\1.jpg,cat,8,4,40,20",
        "image,species,x0,y0,x1,y1,notes\n1.jpg,cat,8,4,40,20,asleep",
        "file,class_id,class,left,top,w,h,width,height\n1.jpg,7,cat,8,4,32,16,80,40",
        "img,label,class,x_center,y_center,width,height\n1,0,cat,0.3,0.3,0.4,0.4",
        "id,image_id,category,cx,cy,w,h\n9,1,cat,30%,30%,40%,40%",
        "image,class,x1,y1,x2,y2,x3,y3,x4,y4\n1.jpg,cat,8,9,20,4,40,9,20,20",
        'image,class,bbox_xywh\n1.jpg,cat,"[8.0, 4.0, 32.0, 16.0]"',
        f"{HEADER}\n1.jpg,cat,8,4,40,20\nTotal,,8,4,40,20",
        "images/1.jpg,8,4,40,20,cat",
        "sep=;\r\nMy boxes;;;\r\n;;;\r\nFile;Class;Left;Top;Right;Bottom;\r\n"
        "1.jpg; cat ;0,1;0,1;0,5;0,5;\r\n;;;",
        f"{HEADER}\n1.jpg,cat,8,4,40,20\n{HEADER}\n".replace(",", "\t"),
    ],
)
def test_the_header_says_what_the_columns_hold(read, text):
    assert contents(read(text)) == CAT


@pytest.mark.parametrize(
    ("text", "advice", "old", "new"),
    [
        ("image,class,x,y,w,h\n1,cat,8,4,32,16", "xmin and ymin", "x,y", "xmin,ymin"),
        (
            "image,class,x,y,width,height\n1,cat,24,12,32,16",
            "x_center and y_center",
            "x,y",
            "x_center,y_center",
        ),
        ("image,class,bbox\n1,cat,8 4 40 20", "bbox_xyxy", "bbox", "bbox_xyxy"),
        (f"{HEADER},label\n1,pet,8,4,40,20,cat", "'class' or 'label'.*`class_name`", "label", "class_name"),
        ("image,beast,xmin,ymin,xmax,ymax\n1,cat,8,4,40,20", "'beast'.*`class`", "beast", "class"),
        ("shot,class,xmin,ymin,xmax,ymax\n1,cat,8,4,40,20", "`filename`", "shot", "filename"),
        (f"{HEADER},image_name\n1,cat,8,4,40,20,2", "'filename' or 'image_name'", "image_name", "source"),
        (f"{HEADER},angle\n1,cat,8,4,40,20,30", "line 2: the angle", "angle", "other"),
        (f'{HEADER}\n1,cat,8,4,"1,040",20', "line 2: 1,040 could be", '"1,040"', "40"),
        (f"{HEADER}\n1,cat,8,4,40,0,20", "line 2: has 7 values", "40,0", "40.0"),
        (f"{HEADER}\n\n1,,8,4,40,20", "line 3: a box has no class", ",,", ",cat,"),
        (f"{HEADER}\n,cat,8,4,40,20", "line 2: names no picture", ",cat", "1,cat"),
        (f"{HEADER}\n1,cat,8,4,wide,20", "line 2: .*'wide'", "wide", "40"),
    ],
)
def test_what_could_mean_two_things_gets_advice_that_works(read, text, advice, old, new):
    with pytest.raises(BoxpaintError, match=rf"boxes\.csv.*{advice}"):
        read(text)
    assert contents(read(text.replace(old, new))) == CAT


def test_a_table_without_known_columns_is_pointed_out(read, tmp_path):
    with pytest.raises(BoxpaintError, match=r"boxes\.csv holds the boxes, give it as DATA"):
        read("a,b,c,d,e,f\n1,cat,8,4,40,20")
    with pytest.raises(BoxpaintError, match="Call them filename and class"):
        read_dataset(tmp_path / "boxes.csv")


def test_classes_may_be_numbers_or_absent(read):
    assert read(f"{HEADER}\n1,10.0,8,4,40,20\n2,9,8,4,40,20").class_ids == {"9": 9, "10": 10}
    assert read("image,xmin,ymin,xmax,ymax,score\n1,8,4,40,20,1").classes == ["object"]


def test_a_column_may_give_the_split(read, tmp_path):
    export("Pascal VOC", tmp_path)  # which has no splits, and so gives way
    dataset = read(f"{HEADER},split\n1,cat,8,4,40,20,VALIDATION\n2,cat,8,4,40,20,train")
    assert contents(dataset, "val") == CAT


def test_tables_named_after_splits_overrule_the_xml_that_they_were_made_from(tmp_path):
    export("Pascal VOC", tmp_path)
    for name, stems in (("pet_labels", "123"), ("train_labels", "13"), ("test_labels", "2")):
        assert read_dataset(tmp_path).format == "Pascal VOC"
        export("CSV", tmp_path, {stem: SCENE[stem] for stem in stems})
        (tmp_path / "boxes.csv").rename(tmp_path / f"{name}.csv")
    dataset = read_dataset(tmp_path)
    assert (contents(dataset), list(contents(dataset, "test"))) == (SCENE, ["2"])
    assert noted(dataset, "second format, Pascal VOC") == 3


def test_a_few_pictures_of_open_images(read, tmp_path):
    put(tmp_path / "class-descriptions-boxable.csv", "/m/01yrx,cat\n/m/0bt9lr,dog\n")
    rows = "".join(f"{stem},xclick,/m/01yrx,1,0.1,0.5,0.1,0.5,0\n" for stem in ("1", "a", "b", "c"))
    dataset = read(f"ImageID,Source,LabelName,Confidence,XMin,XMax,YMin,YMax,IsGroupOf\n{rows}")
    assert (contents(dataset), noted(dataset, "not here")) == (CAT, 3)
