import pytest

from id3spark.errors import UserError
from tests.io.reading import read

CLEAR = [
    ("gbk", "年龄段,有工作,有自己的房子,信贷情况,给贷款\n0,0,0,0,0\n1,1,1,2,1\n"),
    ("gbk", "色泽,根蒂,好瓜\n青绿,蜷缩,是\n乌黑,硬挺,否\n"),
    ("gbk", "a,b\n是,1\n否,0\n"),
    ("big5", "天氣,溫度,打球\n晴,高,否\n雨,低,是\n"),
    ("cp1251", "погода,ветер,игра\nсолнце,да,нет\nдождь,нет,да\n"),
    ("cp932", "天気,気温,遊ぶ\n晴れ,高い,いいえ\n雨,低い,はい\n"),
    ("cp1252", "Größe,Farbe,Käufer\ngroß,grün,ja\nklein,weiß,nein\n"),
    ("cp1252", "año,niño,país\n1,sí,España\n2,no,México\n"),
    ("cp1250", "miasto,wynik\nŁódź,tak\nKraków,nie\nGdańsk,tak\n"),
    ("cp1251", "погода,t °C\nсолнце,1\nдождь,2\n"),
    ("utf-32", "a,b\né,1\n"),
]
UNCLEAR = [
    ("cp1251", "status,city\n" + "the customer has paid in full,none\n" * 99 + "open,Москва\n"),
    ("cp1252", "état,durée,catégorie\n" + "1.5,2.5,3.5\n" * 99),
    ("cp1252", "a,b\n£5,x\n£6,y\n"),
    ("cp1252", "temp °F,b\n20°C,x\n"),
    ("cp1252", "a,price (€)\nMaster’s,18–25\ndon’t know,“good”\n"),
    ("cp1252", "a,b\nWomen’s,José\nMen’s,résumé\n"),
    ("cp866", "погода,игра\nсолнце,да\nдождь,нет\n"),
    ("cp1254", "yaş,hava\n1,yağmur\n2,kar\n"),
    ("cp1255", "a,b\n1,לא\n2,x\n"),
    ("cp1252", "a,b\nZoë,naïve\nrésumé,café\n"),
    ("mac-roman", "a,b\n1,María\n2,año\n"),
    ("mac-roman", "Größe,Farbe,Käufer\ngroß,grün,ja\nklein,weiß,nein\n"),
]


def cells(text):
    return [line.split(",") for line in text.splitlines()]


@pytest.mark.parametrize(("encoding", "text"), CLEAR, ids=range(len(CLEAR)))
def test_short_tables_are_read_rightly(tmp_path, encoding, text):
    assert read(tmp_path / "t.csv", text.encode(encoding), header="yes") == cells(text)


@pytest.mark.parametrize(("encoding", "text"), UNCLEAR, ids=range(len(UNCLEAR)))
def test_a_close_call_names_the_flag(tmp_path, encoding, text):
    with pytest.raises(UserError, match="--encoding: perhaps"):
        read(tmp_path / "t.csv", text.encode(encoding))
    assert read(tmp_path / "t.csv", header="yes", encoding=encoding) == cells(text)
