#include "server/files/accents.h"

#include <stddef.h>
#include <stdint.h>

#include "optimizer/base/status.h"

#define FIRST_SYLLABLE 0xac00
#define LAST_SYLLABLE 0xd7a3
#define VOWELS 21
#define FINALS 28

/* Each letter that has the mark, followed by the same letter without it. */
static const struct {
    unsigned mark;
    const uint_least16_t *pairs;
} marks[] = {
    {0x0300, u"ÀAÈEÌIÒOÙUàaèeìiòoùuǛÜǜüǸNǹnЀЕЍИѐеѝиḔĒḕē"
             u"ṐŌṑōẀWẁwẦÂầâẰĂằăỀÊềêỒÔồôỜƠờơỪƯừưỲYỳy"},
    {0x0301, u"ÁAÉEÍIÓOÚUÝYáaéeíióoúuýyĆCćcĹLĺlŃNńnŔRŕr"
             u"ŚSśsŹZźzǗÜǘüǴGǵgǺÅǻåǼÆǽæǾØǿøΆΑΈΕΉΗΊΙΌΟΎΥ"
             u"ΏΩΐϊάαέεήηίιΰϋόούυώωЃГЌКѓгќкḈÇḉçḖĒḗēḮÏḯï"
             u"ḰKḱkḾMḿmṌÕṍõṒŌṓōṔPṕpṸŨṹũẂWẃwẤÂấâẮĂắăẾÊếê"
             u"ỐÔốôỚƠớơỨƯứư"},
    {0x0302, u"ÂAÊEÎIÔOÛUâaêeîiôoûuĈCĉcĜGĝgĤHĥhĴJĵjŜSŝs"
             u"ŴWŵwŶYŷyẐZẑzẬẠậạỆẸệẹỘỌộọ"},
    {0x0303, u"ÃAÑNÕOãañnõoĨIĩiŨUũuṼVṽvẪÂẫâẴĂẵăẼEẽeỄÊễê"
             u"ỖÔỗôỠƠỡơỮƯữưỸYỹy"},
    {0x0304, u"ĀAāaĒEēeĪIīiŌOōoŪUūuǕÜǖüǞÄǟäǠȦǡȧǢÆǣæǬǪǭǫ"
             u"ȪÖȫöȬÕȭõȰȮȱȯȲYȳyӢИӣиӮУӯуḠGḡgḸḶḹḷṜṚṝṛ"},
    {0x0306, u"ĂAăaĔEĕeĞGğgĬIĭiŎOŏoŬUŭuЎУЙИйиўуӁЖӂжӐАӑа"
             u"ӖЕӗеḜȨḝȩẶẠặạ"},
    {0x0307, u"ĊCċcĖEėeĠGġgİIŻZżzȦAȧaȮOȯoḂBḃbḊDḋdḞFḟfḢH"
             u"ḣhṀMṁmṄNṅnṖPṗpṘRṙrṠSṡsṤŚṥśṦŠṧšṨṢṩṣṪTṫtẆW"
             u"ẇwẊXẋxẎYẏyẛſ"},
    {0x0308, u"ÄAËEÏIÖOÜUäaëeïiöoüuÿyŸYΪΙΫΥϊιϋυЁЕЇІёеїі"
             u"ӒАӓаӚӘӛәӜЖӝжӞЗӟзӤИӥиӦОӧоӪӨӫөӬЭӭэӰУӱуӴЧӵч"
             u"ӸЫӹыḦHḧhṎÕṏõṺŪṻūẄWẅwẌXẍxẗt"},
    {0x0309, u"ẢAảaẨÂẩâẲĂẳăẺEẻeỂÊểêỈIỉiỎOỏoỔÔổôỞƠởơỦUủu"
             u"ỬƯửưỶYỷy"},
    {0x030a, u"ÅAåaŮUůuẘwẙy"},
    {0x030b, u"ŐOőoŰUűuӲУӳу"},
    {0x030c, u"ČCčcĎDďdĚEěeĽLľlŇNňnŘRřrŠSšsŤTťtŽZžzǍAǎa"
             u"ǏIǐiǑOǒoǓUǔuǙÜǚüǦGǧgǨKǩkǮƷǯʒǰjȞHȟh"},
    {0x030f, u"ȀAȁaȄEȅeȈIȉiȌOȍoȐRȑrȔUȕuѶѴѷѵ"},
    {0x0311, u"ȂAȃaȆEȇeȊIȋiȎOȏoȒRȓrȖUȗu"},
    {0x031b, u"ƠOơoƯUưu"},
    {0x0323, u"ḄBḅbḌDḍdḤHḥhḲKḳkḶLḷlṂMṃmṆNṇnṚRṛrṢSṣsṬTṭt"
             u"ṾVṿvẈWẉwẒZẓzẠAạaẸEẹeỊIịiỌOọoỢƠợơỤUụuỰƯựư"
             u"ỴYỵy"},
    {0x0324, u"ṲUṳu"},
    {0x0325, u"ḀAḁa"},
    {0x0326, u"ȘSșsȚTțt"},
    {0x0327, u"ÇCçcĢGģgĶKķkĻLļlŅNņnŖRŗrŞSşsŢTţtȨEȩeḐDḑd"
             u"ḨHḩh"},
    {0x0328, u"ĄAąaĘEęeĮIįiŲUųuǪOǫo"},
    {0x032d, u"ḒDḓdḘEḙeḼLḽlṊNṋnṰTṱtṶUṷu"},
    {0x032e, u"ḪHḫh"},
    {0x0330, u"ḚEḛeḬIḭiṴUṵu"},
    {0x0331, u"ḆBḇbḎDḏdḴKḵkḺLḻlṈNṉnṞRṟrṮTṯtẔZẕzẖh"},
    {0x3099, u"がかぎきぐくげけごこざさじしずすぜせぞそだたぢち"
             u"づつでてどとばはびひぶふべへぼほゔうゞゝガカギキ"
             u"グクゲケゴコザサジシズスゼセゾソダタヂチヅツデテ"
             u"ドトバハビヒブフベヘボホヴウヷワヸヰヹヱヺヲヾヽ"},
    {0x309a, u"ぱはぴひぷふぺへぽほパハピヒプフペヘポホ"},
};

static char *put(char *out, unsigned code)
{
    if (code >= 0x800) {
        *out++ = (char)(0xe0 | code >> 12);
        *out++ = (char)(0x80 | (code >> 6 & 0x3f));
    } else if (code >= 0x80) {
        *out++ = (char)(0xc0 | code >> 6);
    }
    *out++ = (char)(code < 0x80 ? code : 0x80 | (code & 0x3f));
    return out;
}

static char *put_syllable(char *out, unsigned index)
{
    out = put(out, 0x1100 + index / (VOWELS * FINALS));
    out = put(out, 0x1161 + index / FINALS % VOWELS);
    return index % FINALS ? put(out, 0x11a7 + index % FINALS) : out;
}

static char *put_decomposed(char *out, unsigned code)
{
    if (code >= FIRST_SYLLABLE && code <= LAST_SYLLABLE)
        return put_syllable(out, code - FIRST_SYLLABLE);
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        for (const uint_least16_t *pair = marks[i].pairs; *pair; pair += 2) {
            if (pair[0] == code)
                return put(put_decomposed(out, pair[1]), marks[i].mark);
        }
    }
    return put(out, code);
}

/* The length of a character of two or three bytes, or 0 for anything else. */
static size_t read_wide(const unsigned char *text, unsigned *code)
{
    size_t length = text[0] >> 5 == 0x6 ? 2 : text[0] >> 4 == 0xe ? 3 : 0;
    *code = text[0] & (length == 2 ? 0x1fU : 0x0fU);
    for (size_t i = 1; i < length; i++) {
        if (text[i] >> 6 != 0x2)
            return 0;
        *code = *code << 6 | (text[i] & 0x3fU);
    }
    return *code >= (length == 2 ? 0x80U : 0x800U) ? length : 0;
}

void accents_decompose(const char *text, char *decomposed)
{
    while (*text) {
        unsigned code;
        size_t length = read_wide((const unsigned char *)text, &code);
        if (length)
            decomposed = put_decomposed(decomposed, code);
        else
            *decomposed++ = *text++;
        text += length;
    }
    *decomposed = '\0';
}
